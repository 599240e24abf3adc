"""Tables and lists as other programs save them."""

import bz2
import gzip
import io
import lzma
import struct
import zipfile
from math import frexp

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import strategies as st


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def workbook(**contents):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for name, rows in contents.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data)
    return data.getvalue()


def rows_of(table):
    return [table.column_names, *(list(row.values()) for row in table.to_pylist())]


def as_csv(table):
    return table.to_pandas().to_csv(index=False).encode()


def as_parquet(table, **options):
    data = io.BytesIO()
    pq.write_table(table, data, **options)
    return data.getvalue()


def _ibm(number):
    if number is None:
        return b"." + bytes(7)
    if not number:
        return bytes(8)
    fraction, power = frexp(abs(number))
    sixteens = -(-power // 4)
    digits = int(fraction * 2 ** (56 + power - 4 * sixteens))
    return bytes([128 * (number < 0) + 64 + sixteens]) + digits.to_bytes(7, "big")


def as_transport(table, version=8, padding=b" "):
    """A SAS transport file. Version 5 has room for only eight letters of a name."""

    def header(old, new, numbers="0" * 30):
        name = old if version == 5 else new
        return f"HEADER RECORD*******{name:8}HEADER RECORD!!!!!!!{numbers}  ".encode()

    def filled(data, byte=b" "):
        return data + byte * (-len(data) % 80)

    descriptions, start = b"", 0
    for number, field in enumerate(table.schema, start=1):
        kind, width = (2, 24) if field.type == pa.string() else (1, 8)
        name, long_name = field.name[:8].ljust(8), field.name.ljust(32) if version == 8 else ""
        values = kind, width, number, name.encode(), start, long_name.encode()
        descriptions += struct.pack(">h2xhh8s68xl52s", *values)
        start += width
    cells = (cell for row in rows_of(table)[1:] for cell in row)
    return b"".join(
        [
            header("LIBRARY", "LIBV8"),
            b"SAS     SAS     SASLIB".ljust(160),
            header("MEMBER", "MEMBV8", "000000000000000001600000000140"),
            header("DSCRPTR", "DSCPTV8"),
            b"SAS     PEOPLE  SASDATA".ljust(160),
            header("NAMESTR", "NAMSTV8", f"{table.num_columns:010}".ljust(30, "0")),
            filled(descriptions),
            header("OBS", "OBSV8"),
            filled(
                b"".join(c.encode().ljust(24) if isinstance(c, str) else _ibm(c) for c in cells),
                padding,
            ),
        ]
    )


FORMATS = {
    "csv": as_csv,
    "parquet": as_parquet,
    "xlsx": lambda table: workbook(data=rows_of(table)),
    "xpt": as_transport,
}

# Each of these gives one ID as a line. The harmless ones must be understood.
HARMLESS = [
    "{}", " {} ", "\ufeff{}", "{}\u200b", "\u202a{}\u202c", "{}\xa0", '"{}"', '="{}"', "{}\x1a",
]  # fmt: skip
SLIPS = [
    *map(lambda line: lambda each: line.format(each), [
        "{} (by phone)", "{} x", "'{}", '"{}', '{}"', "{}.0", "{}.", "00{}", "#{}", "ID {}", "{}?",
        "{},by phone", "{}-dup", "{};",
    ]),
    str.lower,
    str.upper,
    lambda each: each.lstrip("0"),
    lambda each: each.replace("-", ""),
    lambda each: f"{each[:2]}\u200b{each[2:]}",
    lambda each: f"{each[:-3]} {each[-3:]}",
    lambda each: f"{int(each):.5E}" if each.isdigit() else each,
]  # fmt: skip


@st.composite
def sent_lists(draw, ids):
    """Some of a cohort's IDs, a file that lists them, and whether it is free of slips."""
    meant = draw(st.lists(st.sampled_from(ids), min_size=1, max_size=4, unique=True))
    lines = [draw(st.sampled_from(HARMLESS)).format(each) for each in meant]
    slip = draw(st.sampled_from(["none", "line", "line", "joined"]))
    if slip == "line":
        lines[-1] = draw(st.sampled_from(SLIPS))(meant[-1])
    elif slip == "joined" and len(meant) > 1:
        lines[-2:] = [meant[-2] + draw(st.sampled_from(["", "\ufeff", " "])) + meant[-1]]
    header = draw(st.sampled_from([None, "eid", "Participant ID", "Withdrawn"]))
    kind = draw(st.sampled_from(["csv", "csv", "", "xlsx", "parquet"]))
    if kind in ("xlsx", "parquet"):
        lines = [line.strip('="\x1a') for line in lines]
    if kind == "parquet":
        data = as_parquet(pa.table({header or "0": lines}))
    elif kind == "xlsx":
        data = workbook(list=[[line] for line in [header, None, *lines]])
    else:
        end = draw(st.sampled_from(["\n", "\r\n", "\r", "\n\n"]))
        text = end.join(filter(None, [header, *lines])) + draw(st.sampled_from(["", end]))
        data = text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))
    name = f"list.{kind}".rstrip(".")
    packing = draw(st.sampled_from([None, None, "zip", *PACKERS]))
    if packing:
        data = zipped({name: data}) if packing == "zip" else PACKERS[packing](data)
        name += f".{packing}"
    return set(meant), name, data, slip == "none"


# Each form of ID, for the number of a participant.
ID_FORMS = {
    "numbers": lambda number: str(918_273_000 + number),
    "padded": lambda number: f"{number + 1:07}",
    "coded": lambda number: f"Ab-{7000 + number}",
    "growing": lambda number: f"P{number + 95}",
}
