"""Bring the contents of a file of an earlier format version up to the present one."""

import numpy as np

from ridgecore._results.archive import VERSION, Arrays, Header


def _from_version_1(header: Header, arrays: Arrays) -> None:
    """It had no origins, and did not record dtypes, units, dimensions or what y held."""
    if header.get("empty"):
        return
    for prefix in ("", "search_"):
        if prefix + "node" in arrays:
            arrays[prefix + "origin"] = np.zeros(arrays[prefix + "node"].shape[:2])
            arrays[prefix + "epsilon"] = np.full_like(arrays[prefix + "origin"], 2.0**-52)
            arrays[prefix + "rounding"] = np.zeros(len(arrays[prefix + "node"]))
            arrays[prefix + "lightest"] = np.zeros(len(arrays[prefix + "node"]))
            arrays[prefix + "safe_size"] = np.zeros(arrays[prefix + "shift"].shape)
            designs, stride, _ = arrays[prefix + "factor"].shape
            sizes = stride if header["width"] > 1 else 0
            arrays[prefix + "row_size"] = np.zeros((designs, sizes))
    if header.get("selection"):
        header.setdefault("own_alphas", len(arrays["search_alphas"]) != 1)
    kinds = header["times"] or "f" * arrays["node"].shape[1]
    header["measures"] = [[kind, None if kind == "f" else "", False] for kind in kinds]
    header["weight_measure"] = ["f", None, False] if header["weighted"] else None
    header.update(y_measure=None, dimension=None, dimensions=None, group_meaning="")
    header.setdefault("axis", 0)
    header.setdefault("labels", None)
    if names := header.get("target_names"):
        header["dimensions"], arrays["coordinates_0"] = [None], np.array(names, str)


_MIGRATIONS = {1: _from_version_1}


def migrate(header: Header, arrays: Arrays) -> None:
    for version in range(int(header["version"]), VERSION):
        _MIGRATIONS[version](header, arrays)
