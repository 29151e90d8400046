"""Unpacks the headers of NVIDIA's library wheels into the folder given, and nothing else of them.

The wheels come to 1 GB, so only the headers' bytes are asked for. Where pip or the index cannot do
that, each wheel is downloaded whole and then thrown away.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from typing import IO

# The releases that came with CUDA 13.0. Their headers do not depend on the processor.
WHEELS = {
    "nvidia-cublas": "13.1.0.3",
    "nvidia-curand": "10.4.0.35",
    "nvidia-cusparse": "12.6.3.3",
    "nvidia-cufft": "12.0.0.61",
    "nvidia-cusolver": "12.0.4.66",
    "nvidia-nvtx": "13.0.85",
}


def unpack_headers(wheel: "str | IO[bytes]", name: str, folder: str) -> None:
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            if "/include/" in member.filename:
                member.filename = member.filename.split("/include/", 1)[1]
            elif os.path.basename(member.filename).lower().startswith("license"):
                member.filename = f"licences/{name}.txt"
            else:
                continue
            if member.filename:
                archive.extract(member, folder)


def fetch_headers_alone(name: str, version: str, folder: str) -> None:
    """With pip's own parts, so that its index, proxy and certificates apply."""
    from pip._internal.commands import create_command
    from pip._internal.network.lazy_wheel import LazyZipOverHTTP
    from pip._vendor.packaging.specifiers import SpecifierSet

    command = create_command("download")
    options, _ = command.parse_args(["--only-binary=:all:", "--no-cache-dir"])
    with command._build_session(options) as session:
        finder = command._build_package_finder(options, session)
        link = finder.find_best_candidate(name, SpecifierSet(f"=={version}")).best_candidate.link
        with LazyZipOverHTTP(link.url_without_fragment, session, chunk_size=1 << 18) as wheel:
            unpack_headers(wheel, name, folder)


def fetch_whole_wheel(name: str, version: str, folder: str) -> None:
    with tempfile.TemporaryDirectory() as downloads:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check"]
        options = ["--no-deps", "--no-cache-dir", "--only-binary=:all:", "--dest", downloads]
        if subprocess.run([*pip, *options, f"{name}=={version}"]).returncode != 0:
            sys.exit(f"pip could not download {name}")
        unpack_headers(os.path.join(downloads, os.listdir(downloads)[0]), name, folder)


def main(folder: str) -> None:
    # The folder gets its name only when whole, so that an interrupted run is made again.
    parent = os.path.dirname(os.path.abspath(folder))
    os.makedirs(parent, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        draft = os.path.join(scratch, "headers")
        for name, version in WHEELS.items():
            try:
                fetch_headers_alone(name, version, draft)
            except Exception as cause:  # pip's parts are no promised interface
                print(f"downloading all of {name} for its headers ({cause!r})", file=sys.stderr)
                fetch_whole_wheel(name, version, draft)
        shutil.rmtree(folder, ignore_errors=True)
        os.rename(draft, folder)


main(sys.argv[1])
