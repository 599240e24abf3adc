"""The records as UK Biobank exports them: wide tables of numbered fields, in no order."""

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from liverfat.simulate import records
from liverfat.simulate.tidy import column, marked, ultrasound_columns
from liverfat.simulate.traits import Array, Columns

Fields = dict[str, pa.Array]

_BODY = {"height": 50, "weight": 21002, "bmi": 21001, "waist": 48, "hip": 49}
_PRESSURE = {"sbp": (4080, 93), "dbp": (4079, 94)}  # Automated, manual.
_COUNTS = {"wbc": 30000, "platelets": 30080}
# fmt: off
_ASSAYS = {
    "albumin": 30600, "alt": 30620, "ast": 30650, "crp": 30710, "ggt": 30730, "glucose": 30740,
    "hba1c": 30750, "hdl": 30760, "ldl": 30780, "testosterone": 30850, "triglycerides": 30870,
    "urate": 30880,
}
_DRINKS = {  # A week, a month.
    "red": (1568, 4407), "white": (1578, 4418), "beer": (1588, 4429), "spirits": (1598, 4440),
    "fortified": (1608, 4451), "other": (5364, 4462),
}
_ETHNIC_CODES = {
    "white": (1001, 1001, 1002, 1003), "asian": (3001, 3002, 3003, 3004),
    "black": (4001, 4002, 4003, 4), "other": (6, 6, 6, 6), "mixed": (2001, 2002, 2003, 2004),
    "chinese": (5, 5, 5, 5),
}
# fmt: on
_NO_ANSWER = (-1, -3)
_NONE_OF_THESE = -7
_LIVER_ILLNESSES, _VIRAL_ILLNESSES = (1155, 1158, 1506, 1604), (1156, 1579)
# Hypertension and asthma; and two that are named diabetes but do not count as it.
_OTHER_ILLNESSES = (1065, 1065, 1065, 1111, 1111, 1221, 1521)
_LIVER_DIAGNOSES = ("K760", "K746", "K703", "B182")  # The last is viral.
_OTHER_DIAGNOSES = ("I10", "K802", "M179", "H269", "K573", "K219", "B07")
_FIRST_VISIT = np.datetime64("2006-04-01")


def _numbered(field: int, instance: int, arrays: list[Array]) -> Fields:
    return {f"p{field}_i{instance}_a{at}": column(each, "int64") for at, each in enumerate(arrays)}


def _packed(arrays: list[Array]) -> Array:
    """Positions that move each person's entries to the front of their array, as exports do."""
    return np.argsort(np.isnan(arrays), axis=0, kind="stable")


def _listed(arrays: list[Array], names: tuple[str, ...] = ()) -> pa.Array:
    """Each person's entries as a list, or null. With `names`, entries are positions in it."""
    entries = np.stack(arrays, axis=1)
    given = ~np.isnan(entries)
    values = pa.array(entries[given].astype(int))
    counts = given.sum(axis=1)
    return pa.ListArray.from_arrays(
        np.append(0, counts.cumsum()),
        pa.array(names).take(values) if names else values,
        mask=pa.array(counts == 0),
    )


def _only(where: ArrayLike, values: ArrayLike) -> Array:
    return np.where(where, values, np.nan)


def _answer(rng: np.random.Generator, values: Array) -> pa.Array:
    return column(np.where(np.isnan(values), rng.choice(_NO_ANSWER, len(values)), values), "int64")


def _medication(rng: np.random.Generator, seen: Columns, instance: int) -> Fields:
    size, male = len(seen["id"]), seen["male"]
    unknown = np.isnan(seen["bp_medication"])
    arrays = [
        _only(seen["lipid_medication"] == 1, 1),
        _only(seen["bp_medication"] == 1, 2),
        _only(~unknown & (seen["diabetes"] == 1) & (rng.random(size) < 0.2), 3),
        _only(~unknown & ~male & (rng.random(size) < 0.08), rng.choice((4, 5), size)),
    ]
    otherwise = np.where(unknown, rng.choice(_NO_ANSWER, size), _NONE_OF_THESE)
    arrays.append(_only(np.isnan(arrays).all(axis=0), otherwise))
    return {
        f"p{field}_i{instance}": _listed([_only(asked, each) for each in arrays])
        for field, asked in ((6177, male), (6153, ~male))
    }


def _visit(rng: np.random.Generator, seen: Columns, instance: int) -> Fields:
    """The fields that are filled in at an assessment centre."""
    size, at = len(seen["id"]), f"_i{instance}"
    codes = np.array([_ETHNIC_CODES[group] for group in records.ETHNICITIES])
    ethnicity = codes[np.nan_to_num(seen["ethnicity"]).astype(int), seen["id"] % 4]
    fields = {
        f"p53{at}": pa.array(seen["date"]),
        f"p54{at}": pa.array(rng.integers(11001, 11015, size)),
        f"p74{at}": column(seen["fasting"], "int64"),
        f"p21003{at}": column(seen["age"], "int64"),
        f"p21000{at}": _answer(rng, _only(~np.isnan(seen["ethnicity"]), ethnicity)),
        f"p2443{at}": _answer(rng, seen["diabetes"]),
        f"p1558{at}": column(np.nan_to_num(seen["frequency"], nan=-3), "int64"),
        **{f"p{field}{at}": column(seen[name]) for name, field in _BODY.items()},
        **_medication(rng, seen, instance),
    }
    for kind, (weekly, monthly) in _DRINKS.items():
        for field, asked in ((weekly, (1, 2, 3)), (monthly, (4, 5))):
            drinks = _only(np.isin(seen["frequency"], asked), seen[kind])
            fields[f"p{field}{at}"] = column(drinks, "int64")
    by_hand = rng.random(size) < 0.06
    for name, (automated, manual) in _PRESSURE.items():
        first = np.ceil(seen[name]) + rng.integers(-2, 6, size)
        for field, used in ((automated, ~by_hand), (manual, by_hand)):
            readings = [_only(used, first), _only(used, 2 * seen[name] - first)]
            fields |= _numbered(field, instance, readings)
    viral, other = (rng.choice(codes, size) for codes in (_VIRAL_ILLNESSES, _LIVER_ILLNESSES))
    illnesses = [
        _only(rng.random(size) < 0.35, rng.choice(_OTHER_ILLNESSES, size)),
        _only(seen["diabetes"] == 1, rng.choice((1220, 1222, 1223), size, p=(0.8, 0.03, 0.17))),
        _only(seen["told_of_liver"], np.where(seen["viral_hepatitis"], viral, other)),
    ]
    packed = np.take_along_axis(np.array(illnesses), _packed(illnesses), axis=0)
    return fields | _numbered(20002, instance, list(packed))


def _imaging_visit(rng: np.random.Generator, seen: Columns) -> Fields:
    """The same fields about nine years on, for those who were imaged."""
    imaged = ~np.isnan(seen["pdff"])
    later = {name: values[imaged] for name, values in seen.items()}
    days = rng.normal(9 * 365, 600, imaged.sum()).clip(4 * 365).astype(int)
    growth = rng.normal(1, 0.03, imaged.sum())
    later["date"] += days
    later["age"] += (days / 365.25).round()
    later["weight"] = (later["weight"] * growth).round(1)
    later["waist"] = (later["waist"] * growth).round()
    later["bmi"] = records.body_mass_index(later["weight"], later["height"])
    places = pa.array(imaged.cumsum() - 1, mask=~imaged)
    return {name: values.take(places) for name, values in _visit(rng, later, 2).items()}


def _bloods(rng: np.random.Generator, seen: Columns) -> Fields:
    fields = {f"p{field}_i0": column(seen[name]) for name, field in _COUNTS.items()}
    for name, field in _ASSAYS.items():
        values = seen[name]
        too_low = (values <= records.TESTOSTERONE_LIMIT) & (name == "testosterone")
        reportability = np.where(too_low, rng.choice((2, 4), len(values)), 1)
        fields[f"p{field}_i0"] = column(_only(~too_low, values))
        fields[f"p{field + 6}_i0"] = column(_only(~np.isnan(values), reportability), "int64")
    return fields


def _diagnoses(rng: np.random.Generator, seen: Columns) -> Fields:
    size = len(seen["id"])
    earlier = (seen["liver_disease"] == 1) & ~seen["told_of_liver"]
    # A fatty liver found after the visit is the outcome, and must not be read as history.
    later = ~earlier & (rng.random(size) < seen["true_pdff"] / 250)
    first_other = len(_LIVER_DIAGNOSES)
    other = rng.integers(len(_OTHER_DIAGNOSES), size=size)
    viral = first_other - 1
    codes = [
        _only(rng.random(size) < 0.6, first_other + other),
        _only(earlier, np.where(seen["viral_hepatitis"], viral, rng.integers(viral, size=size))),
        _only(later, _LIVER_DIAGNOSES.index("K760")),
        _only(rng.random(size) < 0.3, first_other + (other + 1) % len(_OTHER_DIAGNOSES)),
    ]
    spans = ((-3000, 4000), (-3000, 1), (1, 4000), (-3000, 4000))
    days = [
        seen["date"].astype(int) + _only(~np.isnan(code), rng.integers(*span, size))
        for code, span in zip(codes, spans, strict=True)
    ]
    packed = np.take_along_axis(np.array(days), _packed(codes), axis=0)
    return {
        "p41270": _listed(codes, _LIVER_DIAGNOSES + _OTHER_DIAGNOSES),
        **{f"p41280_a{at}": column(day, "int32").cast("date32") for at, day in enumerate(packed)},
    }


def tables(rows: range, seed: int) -> dict[str, pa.Table]:
    seen, size = records.draw(rows, seed), len(rows)
    rng = np.random.default_rng([seed, rows.start, rows.stop])
    seen["date"] = _FIRST_VISIT + rng.integers(4 * 365, size=size)
    seen["told_of_liver"] = (seen["liver_disease"] == 1) & (rng.random(size) < 0.5)

    def table(fields: Fields, having: str = "id") -> pa.Table:
        shuffled = rng.permutation(np.flatnonzero(~np.isnan(seen[having])))
        return marked({"eid": seen["id"], **fields}).take(shuffled)

    person = {"p31": column(seen["male"], "int64"), "p21022": column(seen["age"], "int64")}
    return {
        "assessment": table(person | _visit(rng, seen, 0) | _imaging_visit(rng, seen)),
        "bloods": table(_bloods(rng, seen)),
        "imaging": table({"p40061_i2": column(seen["pdff"])}, having="pdff"),
        "diagnoses": table(_diagnoses(rng, seen)),
        "ultrasound": table(ultrasound_columns(seen), having="backscatter"),
    }
