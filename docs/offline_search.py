"""A MkDocs hook that lets its search run from a folder.

A page at a file:// address may neither start a worker from a file nor fetch the index. So both go into the script that
the page loads anyway, and the worker starts from memory.
"""

import json
from pathlib import Path
from typing import Any

from mkdocs.exceptions import PluginError
from mkdocs.plugins import event_priority

FROM_A_FILE = 'new Worker(joinUrl(base_url, "search/worker.js"))'
# These replace the worker's two functions that read files.
WITHOUT_FILES = """
init = () => onJSONLoaded.call({{responseText: {index}}});
loadScripts = (urls, then) => then();
"""


@event_priority(-100)  # After the search plugin has written its index.
def on_post_build(config: Any) -> None:
    folder = Path(config.site_dir, "search")
    main, lunr, worker, index = (
        (folder / name).read_text(encoding="utf-8") for name in ("main.js", "lunr.js", "worker.js", "search_index.json")
    )
    if FROM_A_FILE not in main:
        raise PluginError(f"This version of MkDocs starts its search in a way that {__file__} does not know.")
    source = json.dumps("\n".join([lunr, worker, WITHOUT_FILES.format(index=json.dumps(index))]))
    in_memory = f'new Worker(URL.createObjectURL(new Blob([{source}], {{type: "text/javascript"}})))'
    (folder / "main.js").write_text(main.replace(FROM_A_FILE, in_memory), encoding="utf-8")
