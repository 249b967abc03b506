"""Fetch and unpack the PKLot archive."""

import http.client
import tarfile
import urllib.request
from pathlib import Path

from parksight_core.console import log, progress, progress_bar
from parksight_core.errors import ParksightError
from parksight_core.files import exclusive, file_digest, move_into_place, remove

URL = "https://www.inf.ufpr.br/vri/databases/PKLot.tar.gz"
SIZE = 4_898_276_304
SHA256 = "e89bbc1dc735298c478688d50c7a682fb3b0076a87b6634923132709f2d2fa9b"
_ATTEMPTS_WITHOUT_PROGRESS = 3


def download(folder: Path, url: str = URL, size: int = SIZE, sha256: str = SHA256) -> Path:
    """Give the dataset's folder, `folder`/PKLot. Whatever is already done is not done again."""
    dataset, archive = folder / "PKLot", folder / "PKLot.tar.gz"
    with exclusive(folder):
        if dataset.exists():
            log.info("%s is already there", dataset)
            return dataset
        if archive.exists():
            _verify(archive, size, sha256, "delete it to download it again")
        else:
            partial = folder / "PKLot.tar.gz.part"
            _fetch(url, partial, size)
            try:
                _verify(partial, size, sha256, "it has been discarded, so try again")
            except ParksightError:
                partial.unlink()
                raise
            partial.rename(archive)
        _unpack(archive, dataset)
    return dataset


def _verify(archive: Path, size: int, sha256: str, advice: str) -> None:
    if (found := archive.stat().st_size) != size:
        raise ParksightError(f"{archive}: its size is {found:,} bytes, not {size:,}; {advice}")
    log.info("Checking %s", archive)
    if file_digest(archive) != sha256.lower():
        raise ParksightError(f"{archive}: its SHA-256 digest is wrong; {advice}")


def _fetch(url: str, partial: Path, size: int) -> None:
    partial.touch()
    furthest, failures = partial.stat().st_size, 0
    while partial.stat().st_size < size:
        cause = f"the server stopped before the expected size, {size:,} bytes"
        try:
            _fetch_rest(url, partial, size)
        except (OSError, ValueError, http.client.HTTPException) as error:
            cause = str(error)
        failures = 0 if partial.stat().st_size > furthest else failures + 1
        furthest = max(furthest, partial.stat().st_size)
        if failures == _ATTEMPTS_WITHOUT_PROGRESS:
            raise ParksightError(f"{url}: {cause}; the same command resumes the download")


def _fetch_rest(url: str, partial: Path, size: int) -> None:
    start = partial.stat().st_size
    request = urllib.request.Request(url, headers={"Range": f"bytes={start}-"} if start else {})
    with urllib.request.urlopen(request, timeout=60) as response:
        if response.status != http.HTTPStatus.PARTIAL_CONTENT:
            start = 0
        bar = progress_bar("Downloading", size, "B", initial=start, unit_scale=True)
        with bar, partial.open("ab" if start else "wb") as file:
            while file.tell() <= size and (chunk := response.read1(1 << 20)):
                bar.update(file.write(chunk))


def _unpack(archive: Path, dataset: Path) -> None:
    scratch = dataset.with_name(".unpacking")
    remove(scratch)
    scratch.mkdir()
    try:
        with tarfile.open(archive, "r|gz") as tar:
            for member in progress(tar, "Unpacking", "files"):
                if not (member.isfile() or member.isdir()):
                    raise ParksightError(f"{archive}: {member.name} is not a plain file or folder")
                # Some 700,000 ready-made crops, which conversion has no use for.
                if "PKLotSegmented" not in member.name:
                    tar.extract(member, scratch, filter="data")
        only_top = [path.name for path in scratch.iterdir()] == [dataset.name]
        move_into_place(scratch / dataset.name if only_top else scratch, dataset)
    except tarfile.TarError as error:
        raise ParksightError(f"{archive}: cannot be unpacked safely: {error}") from error
    finally:
        remove(scratch)
