"""The conversation with the bridge, from its greeting to the end of the simulation."""

import logging
from pathlib import Path

from cosim_adapters.live.protocol import Channel, Orders, Terms
from cosim_adapters.live.settings import epoch_ns, read_settings, refuse_rivals
from cosim_adapters.live.snapshots import Snapshot
from cosim_adapters.sniper.config import read_config
from cosim_replay.live.pilot import Pilot
from cosim_replay.live.recorder import Recorder


def host(channel: Channel, root: Path, folder: Path, manager: str) -> None:
    """Record the run whose results go to `folder`, and manage it unless `manager` is empty."""
    folder = folder.absolute()  # a manager may change the working directory
    config, database = read_config(folder / "sim.cfg"), folder / "sim.stats.sqlite3"
    given = read_settings(config)
    if manager:
        refuse_rivals(config)
    channel.send(Terms(epoch_ns(config), given.timeout_s, given.start_timeout_s))
    recorder = Recorder(config)
    pilot = Pilot(manager, root, config, recorder) if manager else None
    channel.send(Orders())

    ended = False
    while not ended:
        report = channel.receive()
        snapshot = Snapshot.read(database, report.snapshot) if report.snapshot else None
        recorder.follow(report)
        orders = pilot.orders(report, snapshot) if pilot and snapshot else Orders()
        orders.pins, orders.marker = recorder.seating.pins(), recorder.note(report, snapshot)
        channel.send(orders)
        ended = report.last
    if pilot:
        logging.getLogger("cosim").info("%s", pilot.summary())
