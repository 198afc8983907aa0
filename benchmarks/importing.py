"""Speed and peak memory of `affinet import`, on publishers' samples repeated with fresh ids."""

import argparse
import bz2
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from common import measured, show, verdict

# For each format: its folder, the files that grow, and where a line holds the ids that must be fresh.
SAMPLES = {
    "reddit": ("pushshift", "R[CS]_*", rb'("(?:id|link_id)": "(?:t3_)?)'),
    "stackexchange": ("stackexchange", "[PC]o*.xml", rb'( (?:Id|ParentId|PostId)=")'),
    "lastfm": ("hetrec-lastfm", "user_*.dat", rb"(?m)^()(?=\d)"),
    "movielens": ("movielens", "[rt]a*.csv", rb"(?m)^()(?=\d)"),
    "snap": ("snap", "*.txt", rb"(?m)^()(?=\d)"),
}
GROWTH = 1.25  # the most that memory may grow when the input grows tenfold


def enlarge(source, target, growing, ids, times):
    """Copy a folder, repeating the records between each growing file's header and its closing tag."""
    target.mkdir()
    for path in source.iterdir():
        content = bz2.decompress(path.read_bytes()) if path.suffix == ".bz2" else path.read_bytes()
        with (target / path.name.removesuffix(".bz2")).open("wb") as file:
            if not path.match(growing):
                file.write(content)
                continue
            lines = content.splitlines(keepends=True)
            places = [place for place, line in enumerate(lines) if re.match(rb"\d|\{|\s*<row", line)]
            records = b"".join(lines[places[0] : places[-1] + 1])
            file.writelines(lines[: places[0]])
            for copy in range(times):
                file.write(re.sub(ids, rb"\g<1>%d" % (1000 + copy), records))
            file.writelines(lines[places[-1] + 1 :])
    return sum(path.stat().st_size for path in target.iterdir())


def measure(publisher, folder):
    """Records read, seconds and peak megabytes, in a process of its own."""
    command = [sys.executable, "-m", "affinet", "import", publisher, folder, "--out", f"{folder}-out"]
    seconds, megabytes, summary = measured(command)
    records = sum(int(count.replace(",", "")) for count in re.findall(r"([\d,]+)  records in", summary))
    return records, seconds, megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of data sets, with publishers' files in original/")
    parser.add_argument("--megabytes", type=float, default=200, help="about the size of the larger input")
    parser.add_argument("--formats", nargs="+", default=list(SAMPLES), choices=SAMPLES)
    arguments = parser.parse_args()
    rows = []
    for publisher in arguments.formats:
        name, growing, ids = SAMPLES[publisher]
        source = arguments.data / "original" / name
        with TemporaryDirectory() as scratch:
            once, small, large = (Path(scratch) / part for part in ("once", "small", "large"))
            times = max(1, round(arguments.megabytes * 1e5 / enlarge(source, once, growing, ids, 1)))
            enlarge(source, small, growing, ids, times)
            size = enlarge(source, large, growing, ids, 10 * times)
            _, _, base = measure(publisher, small)
            records, seconds, peak = measure(publisher, large)
        rows.append(
            {
                "format": publisher,
                "input, MB": f"{size / 1e6:,.0f}",
                "records a second": f"{records / seconds:,.0f}",
                "MB a second": f"{size / 1e6 / seconds:.1f}",
                "peak MB at a tenth": f"{base:.0f}",
                "peak MB": f"{peak:.0f}",
                f"at most {GROWTH} times": verdict(peak <= GROWTH * base),
            }
        )
    show("Importing", rows)


if __name__ == "__main__":
    main()
