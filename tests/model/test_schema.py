import dataclasses
from collections import Counter

from spectrate.storage.kinds import Record
from spectrate.storage.schema import ROOTS


def records_in(kind):
    if isinstance(kind, Record):
        return {kind}.union(*(records_in(field.kind) for field in kind.fields.values()))
    return set().union(*map(records_in, getattr(kind, "members", ())))


RECORDS = set().union(*map(records_in, ROOTS.values()))


def test_every_field_of_a_saved_class_is_in_the_schema():
    assert {"fitted", "profile", "category"} <= {record.tag for record in RECORDS}
    for record in RECORDS:
        fields = [field.name for field in dataclasses.fields(record.cls) if field.init]
        assert sorted(record.attributes.values()) == sorted(fields), record.cls


def test_no_two_records_share_a_tag():
    assert set(Counter(record.tag for record in RECORDS).values()) == {1}
