"""The part of Sparkplug B's protobuf schema that we use, and its values."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from edgeopt.connect.sources.fields import Unknown
from edgeopt.errors import InputError

NAMESPACE = "spBv1.0"
REBIRTH, BIRTH_COUNT = "Node Control/Rebirth", "bdSeq"

# Each field is "number name type". Strings are read as bytes, as a sender's may not be UTF-8.
_SCHEMA = {
    "Payload": "1 timestamp uint64, 2 metrics Metric[], 3 seq uint64",
    "Metric": "1 name bytes, 2 alias uint64, 3 timestamp uint64, 4 datatype uint32,"
    "5 is_historical bool, 7 is_null bool, 9 properties Properties, 10 int uint32,"
    "11 long uint64, 12 float float, 13 double double, 14 boolean bool, 15 string bytes,"
    "18 template Template",
    "Template": "1 version bytes, 2 metrics Metric[], 4 reference bytes, 5 is_definition bool",
    "Properties": "1 keys bytes[], 2 values Property[]",
    "Property": "3 int uint32, 4 long uint64",
}
_GOOD_QUALITY = 192


class Datatype(IntEnum):
    INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64 = range(1, 9)
    FLOAT, DOUBLE, BOOLEAN, STRING = range(9, 13)
    TEMPLATE = 19


class Instance(NamedTuple):
    """A Template's value. The reference and the version name its definition."""

    reference: bytes
    version: bytes
    members: list["Metric"]


class Metric(NamedTuple):
    """One to send. An alias, where there is one, goes in place of the name.

    A number goes in `field`, or else in the field that the specification gives its datatype.
    """

    name: str
    datatype: int
    value: Any
    alias: int | None = None
    field: str | None = None


def _payload_class() -> Any:
    field_kind = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug.proto")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for number, name, kind in map(str.split, fields.split(",")):
            label = field_kind.LABEL_REPEATED if "[" in kind else field_kind.LABEL_OPTIONAL
            field = message.field.add(name=name, number=int(number), label=label)
            if (kind := kind.removesuffix("[]")) in _SCHEMA:
                field.type, field.type_name = field_kind.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = field_kind.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


_Payload = _payload_class()


def decode_payload(payload: bytes) -> Any:
    try:
        return _Payload.FromString(payload)
    except DecodeError as error:
        raise InputError(f"it is not a Sparkplug B payload: {error}") from error


def encode_payload(metrics: Iterable[Metric], epoch_s: float, seq: int | None = None) -> bytes:
    payload = _Payload(timestamp=round(epoch_s * 1000), seq=seq)
    _add_metrics(payload, metrics, payload.timestamp)
    return bytes(payload.SerializeToString())


def _add_metrics(parent: Any, metrics: Iterable[Metric], epoch_ms: int) -> None:
    for name, datatype, value, alias, field in metrics:
        key = {"name": name.encode()} if alias is None else {"alias": alias}
        metric = parent.metrics.add(**key, datatype=datatype, timestamp=epoch_ms)
        if value is None:
            metric.is_null = True
        elif datatype == Datatype.TEMPLATE:
            metric.template.reference, metric.template.is_definition = value.reference, False
            if value.version:
                metric.template.version = value.version
            _add_metrics(metric.template, value.members, epoch_ms)
        elif datatype == Datatype.STRING:
            metric.string = value.encode()
        elif datatype > Datatype.UINT64:
            setattr(metric, field or Datatype(datatype).name.lower(), value)
        else:
            setattr(metric, field or ("long" if _bits(datatype) == 64 else "int"), round(value))


def name_of(metric: Any) -> str:
    return str(metric.name.decode(errors="replace"))


def field_of(metric: Any, datatype: int) -> str | None:
    """The field that holds its number. Libraries differ, and most read only the one they write."""
    fields = ("int", "long") if datatype <= Datatype.UINT64 else ("float", "double")
    return next((field for field in fields if metric.HasField(field)), None)


def flaw_of(metric: Any) -> Unknown | None:
    for key, value in zip(metric.properties.keys, metric.properties.values, strict=False):
        if key == b"Quality" and (value.int or value.long) != _GOOD_QUALITY:
            return Unknown("has a bad quality", is_fault=True)
    return Unknown("is null") if metric.is_null else None


def value_of(metric: Any, datatype: int) -> Any:
    """`datatype` is the birth's, as later messages may leave it out."""
    if flaw := flaw_of(metric):
        return flaw
    if metric.HasField("int") or metric.HasField("long"):
        number = metric.int or metric.long
        if not Datatype.INT8 <= datatype <= Datatype.INT64:
            return number
        span = 1 << _bits(datatype)  # signed values travel in unsigned fields, of either width
        return (number + span // 2) % span - span // 2
    if metric.HasField("float"):
        return float(f"{metric.float:.7g}")  # 1.1, not 1.10000002
    if metric.HasField("string"):
        return metric.string.decode(errors="replace")
    kinds = (kind for kind in ("double", "boolean") if metric.HasField(kind))
    return next((getattr(metric, kind) for kind in kinds), Unknown("has no value"))


def _bits(datatype: int) -> int:
    return 8 << (datatype - 1) % 4
