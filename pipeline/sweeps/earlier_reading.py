"""The `dataset` keys with which a file is read as versions 0.1 and 0.2 read it without them.

Those versions took some doubtful files one way, and stored no key for that. But they stored a fingerprint of the rows,
so the answer to each of today's questions can be tried against it.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Self

from pipeline.config import READING_KEYS, Config
from pipeline.data.cells import MISSING
from pipeline.data.dataset import fingerprint
from pipeline.errors import UserError
from pipeline.results.run_folder import RunFolder
from pipeline.results.saved_model import Description
from pipeline.support.messages import Either, Part, Setting, series
from pipeline.sweeps.datasets import dataset_name, load_dataset
from pipeline.sweeps.listener import Listener

MOST_READINGS = 12
Changes = dict[str, Any]


class EarlierReading(NamedTuple):
    fingerprint: str
    categories: dict[str, list[str]]  # By column, if a model was saved.

    @classmethod
    def of(cls, folders: Iterable[RunFolder]) -> Self | None:
        """From runs on the same data. None if they have fitted nothing yet."""
        found = None
        for folder in folders:
            if record := folder.record():
                with suppress(UserError):
                    layout = Description.read(folder.model / "model.json").layout
                    return cls(record.dataset.fingerprint, layout.categories)
                found = cls(record.dataset.fingerprint, {})
            elif not found and (identity := folder.checkpointed_data()):
                found = cls(identity.partition(" ")[0], {})
        return found

    def changes(self, config: Config, typed: Mapping[str, Any], listener: Listener) -> Changes | None:
        """Empty if none are needed, or the user has said how to read the file. None if none give the same rows."""
        if config.dataset.path is None or typed.keys() & READING_KEYS:
            return {}
        name, readings = dataset_name(config.dataset), [Changes()]
        for number, changes in enumerate(readings):
            try:
                if fingerprint(load_dataset(config.changed(changes).dataset).sample) == self.fingerprint:
                    if changes:
                        keys = series([Setting(key, value).as_typed() for key, value in changes.items()])
                        listener.inform(f"{name} is read as the earlier version read it, which now takes {keys}.")
                    return changes
                answers = [self._as_categories()]
            except UserError as error:
                answers = [{one.key: one.value} for one in _suggested(error.message.parts)]
            further = [changes | answer for answer in answers if changes | answer not in readings]
            readings[number + 1 : number + 1] = further  # Depth first, since a file may need several answers.
            del readings[MOST_READINGS:]
        return None

    def _as_categories(self) -> Changes:
        markers = {word for words in self.categories.values() for word in words if word and word.casefold() in MISSING}
        lists = {"dataset.categorical": list(self.categories), "dataset.not_missing": sorted(markers)}
        return {key: values for key, values in lists.items() if values}


def _suggested(parts: Iterable[Part]) -> Iterator[Setting]:
    for part in parts:
        if isinstance(part, Either):
            yield from _suggested(part.with_settings.parts)
        elif isinstance(part, Setting) and part.key in READING_KEYS and part.value is not ...:
            yield part
