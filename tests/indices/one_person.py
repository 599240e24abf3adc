import numpy as np
import pyarrow as pa

from liverfat.core.partition import Partition
from liverfat.indices.logic import Labels, Truth
from liverfat.indices.measures import Measures

FEMALE, MALE = 0, 1
WHITE, BLACK, ASIAN, CHINESE, HISPANIC = range(5)


def measures(*people, **constants):
    names = {name for person in people for name in person}
    values = {name: np.array([person.get(name) for person in people], float) for name in names}
    partition = Partition(pa.array(range(len(people))), values)
    return Measures(partition, constants) if constants else Measures(partition)


def plain(result):
    """A column as numbers, booleans or names, with None for unknown."""
    if isinstance(result, Truth):
        assert not (result.yes & result.no).any()
        return np.where(result.known, result.yes, None).tolist()
    if isinstance(result, Labels):
        return [result.names[code] if code >= 0 else None for code in result.codes]
    return [None if np.isnan(value) else value for value in result]


def value(name, **person):
    return plain(measures(person).result(name))[0]
