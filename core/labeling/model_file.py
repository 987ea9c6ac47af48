"""The model file: what a `Labeler` was taught, frozen in safetensors, with no images and no pickle."""

from __future__ import annotations

import dataclasses
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ..arrays import Box
from ..cache import checksum
from ..engine.decoder.model import Decoder
from ..errors import LikewiseError
from .labeler import Labeler
from .tiling import EncodedTile, Tile
from .training_set import SavedSet, Scales

FORMAT = 2
Colour = tuple[int, int, int]


def model_bytes(labeler: Labeler, colours: Sequence[Colour]) -> bytes:
    """The content of a model file."""
    frozen = labeler.frozen()
    if not frozen.tiles:
        raise LikewiseError("Nothing is labelled yet, so there is no model to save.")
    header = {
        "format": FORMAT,
        "classes": labeler.classes,
        "colours": list(colours),
        "counted": labeler.counted,
        "groups": labeler.groups,
        "engine": labeler.engine,
        "settings": labeler.settings,
        "cleaning": labeler.cleaning,
        "weights": frozen.weights_id,
        "scales": dataclasses.asdict(frozen.scales),
        "places": {key: [s.bounds, s.tile.core, s.tile.extent, s.shrink] for key, s in frozen.tiles.items()},
    }
    arrays = {
        f"{key}/{name}": np.ascontiguousarray(array).reshape(array.shape)
        for key, tile in frozen.tiles.items()
        for name, array in tile.arrays.items()
    }
    arrays |= {f"decoders/{n}": np.frombuffer(d.to_bytes(), np.uint8) for n, d in enumerate(frozen.decoders)}
    text = json.dumps(header, sort_keys=True)
    return save(arrays, {"likewise": json.dumps(header | {"checksum": checksum(text, arrays)}, sort_keys=True)})


def save_model(labeler: Labeler, path: Path | str, colours: Sequence[Colour]) -> None:
    """Write a model file. It appears under its name only once it is whole."""
    path = Path(path)
    draft = path.with_name(f".{path.name}.part")
    try:
        draft.write_bytes(model_bytes(labeler, colours))
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise LikewiseError(f"{path}: can't be written: {error.strerror}") from error


def load_model(path: Path | str, **options: Any) -> tuple[Labeler, list[Colour]]:
    """A `Labeler` that knows what the saved one did, and its class colours. `options` go to `Labeler`."""
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["likewise"])
            if header["format"] > FORMAT:
                raise LikewiseError(f"{path}: made by a newer Likewise; upgrade to use it")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        stored = header.pop("checksum", None)
        if (stored or header["format"] != 1) and stored != checksum(json.dumps(header, sort_keys=True), arrays):
            raise ValueError("wrong checksum")
        examples: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        for name, array in arrays.items():
            key, _, part = name.partition("/")
            examples[key][part.replace("flanks", "margins")] = array  # format 1's word
        scales = Scales.from_json(header["scales"])
        placed = {
            key: EncodedTile(None, Box(*bounds), Tile(Box(*core), Box(*extent)), shrink, examples[key])
            for key, (bounds, core, extent, shrink) in header["places"].items()
        }
        decoders = tuple(
            Decoder.from_bytes(examples["decoders"][str(n)].tobytes()) for n in range(len(examples["decoders"]))
        )
        frozen = SavedSet(header["classes"], scales, placed, header.get("weights"), decoders)
        colours = [(red, green, blue) for red, green, blue in header["colours"]]
        options = {"counted": header.get("counted", ())} | options
        labeler = Labeler(
            frozen.classes, header["engine"], settings=header["settings"], groups=header["groups"], **options
        )
        if cleaning := header.get("cleaning"):
            labeler.clean(cleaning[0], background=cleaning[1])
        if not labeler.is_sound(frozen):
            raise ValueError("arrays that no engine makes")
    except OSError as error:
        raise LikewiseError(f"{path}: can't be read: {error.strerror or error}") from error
    except (SafetensorError, LookupError, ValueError, TypeError) as error:
        raise LikewiseError(f"{path}: not a Likewise model file, or a damaged one") from error
    labeler.seed(frozen)
    return labeler, colours
