"""The build backend that pip calls. It lets CMake build the package, and packs the result.

It uses only the standard library, so that pip's isolated build works offline.
"""
import base64
import hashlib
import io
import os
import re
import shutil
import subprocess
import sysconfig
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def version() -> str:
    return str(re.findall(r"project\(furrow VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0])


def metadata() -> bytes:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = ["Metadata-Version: 2.1", f"Name: {project['name']}", f"Version: {version()}",
             f"Summary: {project['description']}", f"Requires-Python: {project['requires-python']}"]
    lines += [f"Requires-Dist: {need}" for need in project["dependencies"]]
    for extra, needs in project["optional-dependencies"].items():
        lines.append(f"Provides-Extra: {extra}")
        lines += [f'Requires-Dist: {need}; extra == "{extra}"' for need in needs]
    lines += ["Description-Content-Type: text/markdown", "", (ROOT / "docs/reference/python.md").read_text()]
    return "\n".join(lines).encode()


def build_package() -> dict[str, bytes]:
    """The package's files, by their names in the wheel."""
    with tempfile.TemporaryDirectory() as build:
        configure = ["cmake", "-S", str(ROOT), "-B", build, "-DCMAKE_BUILD_TYPE=Release"]
        if not shutil.which("cmake") or subprocess.run(configure).returncode:
            packages = " ".join((ROOT / "scripts" / "packages" / "build.txt").read_text().split())
            raise SystemExit(f"furrow cannot be built. On Debian it needs these packages: {packages}")
        jobs = str(len(os.sched_getaffinity(0)))
        subprocess.run(["cmake", "--build", build, "--target", "furrow_python", "-j", jobs], check=True)
        package = Path(build, "python", "furrow")
        return {f"furrow/{file.name}": file.read_bytes() for file in sorted(package.iterdir())}


def record_line(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: object = None) -> str:
    folder = Path(metadata_directory, f"furrow-{version()}.dist-info")
    folder.mkdir()
    (folder / "METADATA").write_bytes(metadata())
    return folder.name


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: str | None = None) -> str:
    stem = f"furrow-{version()}"
    tag = "py3-none-" + sysconfig.get_platform().replace("-", "_")
    info = f"{stem}.dist-info"
    files = build_package()
    files[f"{info}/METADATA"] = metadata()
    files[f"{info}/LICENSE"] = (ROOT / "LICENSE").read_bytes()
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    record = "".join(record_line(name, data) for name, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    path = Path(wheel_directory, f"{stem}-{tag}.whl")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    return path.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    stem = f"furrow-{version()}"
    path = Path(sdist_directory, f"{stem}.tar.gz")
    listed = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, check=True, capture_output=True, text=True)
    with tarfile.open(path, "w:gz") as archive:
        for name in filter(None, listed.stdout.split("\0")):
            archive.add(ROOT / name, f"{stem}/{name}")
        entry = tarfile.TarInfo(f"{stem}/PKG-INFO")
        entry.size = len(metadata())
        archive.addfile(entry, io.BytesIO(metadata()))
    return path.name
