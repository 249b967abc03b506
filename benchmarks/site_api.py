"""How long a served site takes to start and to answer, at 200 and at 2,000 spaces."""

import json
import statistics
import subprocess
import time
from urllib.request import urlopen

import psutil
from common import PARKSIGHT, frames_of, parksight, parser, scratch, seconds_of

REQUESTS = 100


def write_site(folder, picture, cameras):
    """Each camera has PUCPR's 100 spaces, in a zone of its own."""
    lot_file, tables = folder / "lot.json", []
    parksight("lot import", picture.with_suffix(".xml"), "--image", picture, "--out", lot_file)
    lot = json.loads(lot_file.read_text())
    for number in range(cameras):
        spaces = [space | {"zone": f"level {number}"} for space in lot["spaces"]]
        (folder / f"{number}.json").write_text(json.dumps(lot | {"spaces": spaces}))
        tables.append(f"[[camera]]\nname = '{number}'\nsource = '{picture}'\nlot = '{number}.json'")
    (folder / "site.toml").write_text("\n".join(tables))


def fetch(address):
    with urlopen(address) as answer:
        return answer.read()


def measure(folder):
    started = time.perf_counter()
    command = [*PARKSIGHT, "serve", folder, "--port", "0"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[1]
            while (site := json.loads(fetch(f"{address}api/site")))["unknown"]:
                time.sleep(0.1)
            print(f"{len(site['spaces'])} spaces known after {time.perf_counter() - started:.1f} s")
            for path in ("api/site", "healthz", "cameras/0/api/states", "cameras/0/api/preview"):
                times = sorted(1000 * seconds_of(fetch, address + path) for _ in range(REQUESTS))
                print(
                    f"  {path}: median {statistics.median(times):.1f} ms, slowest {times[-1]:.1f}"
                )
        finally:
            server.terminate()


if __name__ == "__main__":
    picture = frames_of(parser(__doc__).parse_args().data / "PKLot/PUCPR")[0]
    for cameras in (2, 20):
        with scratch() as folder:
            write_site(folder, picture, cameras)
            measure(folder)
