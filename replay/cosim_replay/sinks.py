"""Where the chunks of a run's history go."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from cosim.errors import OutputError
from cosim.platform import Platform
from cosim_replay.history import Chunk
from cosim_replay.result import read_epochs

if TYPE_CHECKING:
    import pandas as pd


class FolderSink:
    """Streams epochs to a result folder, and on request to CoMeT's traces beside them."""

    def __init__(
        self, folder: Path, platform: Platform, header: Mapping[str, Any], comet_traces: bool
    ) -> None:
        from cosim_adapters.result_files import EPOCHS_FILE, EpochsWriter

        self.path = folder / EPOCHS_FILE
        self._platform, self._comet_traces = platform, comet_traces
        self._writer = EpochsWriter(self.path, header)

    def add(self, chunk: Chunk, last: bool) -> None:
        self._writer.write(chunk.columns(self._platform))
        if self._comet_traces:
            self._add_comet_traces(chunk)
        if last:
            self._writer.close()

    def _add_comet_traces(self, chunk: Chunk) -> None:
        from cosim_adapters.result_files import append_comet_trace

        platform = self._platform
        cores, banks = range(platform.cores.count), range(platform.memory.banks)
        names = [*(f"C_{core}" for core in cores), *(f"B_{bank}" for bank in banks)]
        for kind, values, of_parts, decimals in (
            ("temperature", chunk.temperature_c, np.max, 2),
            ("power", chunk.dynamic_w, np.sum, 5),
            ("power_total", chunk.power_w, np.sum, 5),
        ):
            parts = values[:, platform.core_span].reshape(-1, len(cores), platform.cores.parts)
            rows = np.hstack([of_parts(parts, axis=2), values[:, platform.bank_span]])
            append_comet_trace(self.path.with_name(f"combined_{kind}.trace"), names, rows, decimals)


class Spool:
    """Keeps a short history in memory, and a long one in a temporary folder while it lives."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._on_disk: FolderSink | None = None

    def add(self, chunk: Chunk, last: bool) -> None:
        if last and self._on_disk is None:
            self._whole = Chunk._make(array.copy() for array in chunk)
            return
        try:
            if self._on_disk is None:
                self._folder = TemporaryDirectory(prefix="cosim-")
                self._on_disk = FolderSink(Path(self._folder.name), self._platform, {}, False)
            self._on_disk.add(chunk, last)
        except OSError as fault:
            raise OutputError(f"cannot keep the epochs ({fault}); pass history=False") from None

    def read(self, columns: Sequence[str] | None) -> pd.DataFrame:
        import pandas as pd

        if self._on_disk is not None:
            return read_epochs(self._on_disk.path, columns)
        every = self._whole.columns(self._platform)
        return pd.DataFrame({name: every[name] for name in columns or every})
