class_name AmbitRecords
extends RefCounted
## Protobuf's wire format. Only the addon uses it.

enum Wire { VARINT = 0, FIXED64 = 1, SIZED = 2, FIXED32 = 5 }

const INT_MAX: int = 0x7fffffffffffffff

var _data: PackedByteArray
var _at: int


func _init(data: PackedByteArray) -> void:
	_data = data


## Returns each number's records, in order: an [int] for a varint, and bytes for the rest. It stops at what is malformed.
static func split(data: PackedByteArray) -> Dictionary[int, Array]:
	var reader: AmbitRecords = AmbitRecords.new(data)
	var records: Dictionary[int, Array] = {}
	while reader._at < data.size():
		var tag: int = reader._varint()
		var value: Variant = reader._value(tag & 7)
		if value == null or tag < 8 or reader._at > data.size():
			break
		var of_number: Array = records.get_or_add(tag >> 3, [])
		of_number.append(value)
	return records


## Reads a packed list.
static func varints(data: PackedByteArray) -> Array[int]:
	var reader: AmbitRecords = AmbitRecords.new(data)
	var values: Array[int] = []
	while reader._at < data.size():
		values.append(reader._varint())
	return values


static func put_varint(out: PackedByteArray, value: int) -> void:
	while value < 0 or value > 0x7f:
		out.append(value & 0x7f | 0x80)
		value = shift_right(value, 7)
	out.append(value)


static func put_record(out: PackedByteArray, number: int, wire: Wire, payload: PackedByteArray) -> void:
	put_varint(out, number << 3 | wire)
	if wire == Wire.SIZED:
		put_varint(out, payload.size())
	out.append_array(payload)


## Shifts zeros in. GDScript refuses to shift a negative number.
static func shift_right(value: int, bits: int) -> int:
	return (value & INT_MAX) >> bits | (1 << 63 - bits if value < 0 else 0)


func _varint() -> int:
	var value: int = 0
	for shift: int in range(0, 64, 7):
		var byte: int = _data[_at] if _at < _data.size() else 0
		_at += 1
		value |= (byte & 0x7f) << shift
		if byte < 0x80:
			break
	return value


func _value(wire: int) -> Variant:
	if wire == Wire.VARINT:
		return _varint()
	var size: int = _varint() if wire == Wire.SIZED else {Wire.FIXED64: 8, Wire.FIXED32: 4}.get(wire, -1)
	if size < 0 or size > _data.size() - _at:
		return null
	_at += size
	return _data.slice(_at - size, _at)
