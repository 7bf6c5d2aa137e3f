"""SMILES, as RDKit reads them. Only this module knows that library, which is an extra."""

import functools
import hashlib
import re
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse

from pipeline.errors import UserError
from pipeline.support.arrays import Floats
from solvers.cancellation import checkpoint

RADIUS, PLACES = 2, 2048
LONGEST = 2000  # Characters. RDKit's time grows faster than that.
DESCRIPTORS = (
    "MolWt",
    "MolLogP",
    "TPSA",
    "NumHDonors",
    "NumHAcceptors",
    "NumRotatableBonds",
    "RingCount",
    "NumAromaticRings",
    "FractionCSP3",
    "HeavyAtomCount",
)
# Between them: fused and hetero rings, charges, salts, halogens, sulphur, phosphorus and a metal.
PROBES = (
    "CC(=O)Oc1ccccc1C(=O)O",
    "Cn1cnc2c1c(=O)n(C)c(=O)n2C",
    "CC1(C)SC2C(NC(=O)Cc3ccccc3)C(=O)N2C1C(=O)[O-].[Na+]",
    "CCOP(=S)(OCC)Oc1ccc([N+](=O)[O-])cc1",
    "NS(=O)(=O)c1cc2c(cc1Cl)NCNS2(=O)=O",
    "CC12CCC3c4ccc(O)cc4CCC3C1CCC2(O)C#C",
    "NCCc1c[nH]c2ccc(OC(F)(F)F)cc12",
    "N=C(N)NCCCC(N)C(=O)O",
    "N[Pt](N)(Cl)Cl",
)
_ATOM = re.compile(r"\[\d*([A-Za-z][a-z]?|\*)[^\]]*\]|(Cl|Br|[A-Za-z*])")
_SMILES = re.compile(r"(\[[^\[\]]+\]|Cl|Br|[BCNOPSFIbcnops])(\[[^\[\]]+\]|Cl|Br|[BCNOPSFIbcnops\d()=#%/\\.:-])*")


def look_like_smiles(texts: Sequence[str]) -> bool:
    """Without RDKit. Ids such as C101 and sequences have no branches or bonds."""
    matching = [text for text in texts if _SMILES.fullmatch(text)]
    return 10 * len(matching) >= 9 * len(texts) and 4 * sum("(" in one or "=" in one for one in matching) > len(texts)


@functools.cache
def _rdkit() -> Any:
    try:
        from rdkit import Chem, rdBase
        from rdkit.Chem import Descriptors, rdFingerprintGenerator
        from rdkit.Chem.Scaffolds import MurckoScaffold
    except ImportError:
        raise UserError("Molecules need RDKit, the extra `molecules`. Install it with: pip install rdkit") from None
    return SimpleNamespace(
        Chem=Chem, base=rdBase, descriptors=Descriptors, fingerprints=rdFingerprintGenerator, scaffolds=MurckoScaffold
    )


def version() -> str:
    return str(_rdkit().base.rdkitVersion)


def _parsed(smiles: str) -> Any:
    """RDKit takes whatever follows a space for a name, so "CC O" would be ethane."""
    if len(smiles) > LONGEST or len(smiles.split()) != 1 or not smiles.isascii():
        return None
    with _rdkit().base.BlockLogs():
        return _rdkit().Chem.MolFromSmiles(smiles)


@functools.lru_cache(1 << 16)  # A file is read again after each finding.
def canonical(smiles: str) -> str | None:
    """One spelling for each molecule, or None if this is none. Stereoisomers share it, as they share their features."""
    checkpoint()
    if (molecule := _parsed(smiles)) is None:
        return None
    for atom in molecule.GetAtoms():
        atom.SetAtomMapNum(0)
    # Without its label, a deuterium is an ordinary hydrogen, which only a second reading takes away.
    again = _parsed(_rdkit().Chem.MolToSmiles(molecule, isomericSmiles=False))
    return None if again is None else str(_rdkit().Chem.MolToSmiles(again))


@functools.lru_cache(1 << 16)
def _features(smiles: str) -> tuple[Any, Any, list[float]]:
    checkpoint()
    rdkit, molecule = _rdkit(), _parsed(smiles)
    counts = rdkit.fingerprints.GetMorganGenerator(radius=RADIUS, fpSize=PLACES).GetCountFingerprintAsNumPy(molecule)
    places = np.flatnonzero(counts)
    return places, counts[places], [getattr(rdkit.descriptors, name)(molecule) for name in DESCRIPTORS]


def features_of(molecules: Sequence[str]) -> tuple[Any, Floats]:
    """For canonical SMILES: their Morgan fingerprints with counts, and their descriptors."""
    places, counts, descriptors = zip(*map(_features, molecules), strict=True)
    parts = np.concatenate(counts), np.concatenate(places), np.cumsum([0, *map(len, places)])
    return sparse.csr_matrix(parts, (len(molecules), PLACES), dtype=np.float64), np.array(descriptors, dtype=np.float64)


def elements_of(smiles: str) -> set[str]:
    """For a canonical one."""
    return {(inside or bare).capitalize() for inside, bare in _ATOM.findall(smiles)}


def scaffold_of(smiles: str) -> str:
    """Bemis and Murcko's: the rings and what links them. A molecule without a ring is its own."""
    return str(_rdkit().scaffolds.MurckoScaffoldSmiles(mol=_parsed(smiles))) or smiles


def probe_digest() -> str:
    """It changes if RDKit comes to describe the probes differently."""
    counts, descriptors = features_of(PROBES)
    values = np.hstack([counts.toarray(), descriptors]).round(6) + 0.0
    return hashlib.sha256(values.astype("<f8").tobytes()).hexdigest()[:16]
