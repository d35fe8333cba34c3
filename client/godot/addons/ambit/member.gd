class_name AmbitMember
extends RefCounted
## How a field of an entity, or a member of a struct, is encoded. [code]ambit gen[/code] writes these.

## Protobuf's types, with protobuf's numbers.
enum Kind {
	DOUBLE = 1,
	FLOAT,
	INT64,
	UINT64,
	INT32,
	FIXED64,
	FIXED32,
	BOOL,
	STRING,
	MESSAGE = 11,
	BYTES,
	UINT32,
	ENUM,
	SFIXED32,
	SFIXED64,
	SINT32,
	SINT64,
}
## An optional value is null while it is not set.
enum Shape { SINGLE, OPTIONAL, LIST, MAP }

const TYPES: Dictionary[Kind, Variant.Type] = {
	Kind.DOUBLE: TYPE_FLOAT,
	Kind.FLOAT: TYPE_FLOAT,
	Kind.BOOL: TYPE_BOOL,
	Kind.STRING: TYPE_STRING,
	Kind.MESSAGE: TYPE_OBJECT,
	Kind.BYTES: TYPE_PACKED_BYTE_ARRAY,
}
const WIDTHS: Dictionary[Kind, int] = {
	Kind.DOUBLE: 8, Kind.FIXED64: 8, Kind.SFIXED64: 8, Kind.FLOAT: 4, Kind.FIXED32: 4, Kind.SFIXED32: 4
}
## A gateway sends nothing deeper.
const MAX_DEPTH: int = 192

var number: int
## The name in GDScript.
var property: StringName
var kind: Kind = Kind.INT32
var shape: Shape
## The class of a struct, or null.
var struct: GDScript
var key_kind: Kind = Kind.STRING
## The world has made doubles of this list of floats since the code was generated. A packed list's bytes do not show that.
var is_widened: bool


func _init(
	its_number: int, its_property: StringName, its_kind: Kind, its_shape: Shape, its_struct: GDScript = null, its_key_kind: Kind = Kind.STRING
) -> void:
	number = its_number
	property = its_property
	kind = its_kind
	shape = its_shape
	struct = its_struct
	key_kind = its_key_kind


## Returns the value that some records give it, from [method AmbitRecords.split].
func read(records: Dictionary[int, Array], core: AmbitCore, depth: int = 0) -> Variant:
	var own: Array = records.get(number, []) if depth < MAX_DEPTH else []
	var base: StringName = &"RefCounted" if struct else &""
	if shape == Shape.MAP:
		var entries: Dictionary = Dictionary({}, _key().value_type(), &"", null, value_type(), base, struct)
		for record: Variant in own:
			if record is PackedByteArray:
				var entry: Dictionary[int, Array] = AmbitRecords.split(record)
				entries[_key().read(entry, core, depth)] = _element().read(entry, core, depth)
		return entries
	var values: Array = Array([], value_type(), base, struct)
	for record: Variant in own:
		values.append_array(_decode(record, core, depth))
	if shape == Shape.LIST:
		return values
	if not values.is_empty():
		return values.back()
	return null if shape == Shape.OPTIONAL else _zero()


## Appends a value's records. A single value that is zero has none.
func write(out: PackedByteArray, value: Variant) -> void:
	if value == null:
		return
	if shape == Shape.MAP:
		var entries: Dictionary = value
		var keys: Array = entries.keys()
		keys.sort()
		for key: Variant in keys:
			var entry: PackedByteArray = []
			_key().write(entry, key)
			_element().write(entry, entries[key])
			AmbitRecords.put_record(out, number, AmbitRecords.Wire.SIZED, entry)
	elif shape == Shape.LIST:
		for element: Variant in value:
			AmbitRecords.put_record(out, number, _wire(), _encode(element))
	else:
		var payload: PackedByteArray = _encode(value)
		var is_zero: bool = payload.is_empty() or _wire() != AmbitRecords.Wire.SIZED and not value
		if shape == Shape.OPTIONAL or not is_zero:
			AmbitRecords.put_record(out, number, _wire(), payload)


func value_type() -> Variant.Type:
	return TYPES.get(kind, TYPE_INT)


func is_float_list() -> bool:
	return kind == Kind.FLOAT and shape == Shape.LIST


## Whether a frame carries it as protobuf records.
func is_nested() -> bool:
	return kind == Kind.MESSAGE or shape >= Shape.LIST


## Whether [method write] can take a value. Null stands for the default.
func accepts(value: Variant) -> bool:
	if value == null:
		return true
	if shape == Shape.LIST:
		return value is Array and (value as Array).all(_accepts_one)
	if shape == Shape.MAP:
		if value is not Dictionary:
			return false
		var entries: Dictionary = value
		var key: AmbitMember = _key()
		var element: AmbitMember = _element()
		return entries.keys().all(key._accepts_one) and entries.values().all(element.accepts)
	return _accepts_one(value)


## Returns a value as AmbitCore takes it, with whether its bytes are protobuf or its integer is unsigned.
func to_datum(value: Variant) -> Array:
	if value == null or not is_nested():
		return [value, kind == Kind.UINT64 or kind == Kind.FIXED64]
	var records: PackedByteArray = []
	write(records, value)
	return [records, true]


func _accepts_one(value: Variant) -> bool:
	return is_instance_of(value, struct) if struct else typeof(value) == value_type() or value is int and value_type() == TYPE_FLOAT


func _key() -> AmbitMember:
	return AmbitMember.new(1, &"", key_kind, Shape.SINGLE)


func _element() -> AmbitMember:
	return AmbitMember.new(2, &"", kind, Shape.SINGLE, struct)


func _zero() -> Variant:
	if struct:
		return struct.new()
	return "" if kind == Kind.STRING else type_convert(null, value_type())


func _wire() -> AmbitRecords.Wire:
	if WIDTHS.has(kind):
		return AmbitRecords.Wire.FIXED64 if WIDTHS[kind] == 8 else AmbitRecords.Wire.FIXED32
	return AmbitRecords.Wire.VARINT if value_type() == TYPE_INT or kind == Kind.BOOL else AmbitRecords.Wire.SIZED


## A record of numbers may hold many.
func _decode(record: Variant, core: AmbitCore, depth: int) -> Array:
	if _wire() == AmbitRecords.Wire.VARINT:
		var raw: Array = [record] if record is int else Array(AmbitRecords.varints(record))
		return raw.map(_from_varint)
	if record is int:
		return []
	var data: PackedByteArray = record
	match kind:
		Kind.STRING:
			return [data.get_string_from_utf8()]
		Kind.BYTES:
			return [data]
		Kind.MESSAGE:
			var inner: AmbitStruct = struct.new()
			return [inner.decode(data, core, depth + 1)]
		Kind.FLOAT when data.size() % 8 == 0 and (is_widened or shape != Shape.LIST):
			return Array(data.to_float64_array())
	return range(0, data.size() - WIDTHS[kind] + 1, WIDTHS[kind]).map(_from_fixed.bind(data))


func _from_varint(raw: int) -> Variant:
	if kind == Kind.BOOL:
		return raw != 0
	return AmbitRecords.shift_right(raw, 1) ^ -(raw & 1) if kind >= Kind.SINT32 else raw


func _from_fixed(at: int, data: PackedByteArray) -> Variant:
	match kind:
		Kind.DOUBLE:
			return data.decode_double(at)
		Kind.FLOAT:
			return data.decode_float(at)
		Kind.FIXED32:
			return data.decode_u32(at)
		Kind.SFIXED32:
			return data.decode_s32(at)
	return data.decode_s64(at)


func _encode(value: Variant) -> PackedByteArray:
	var out: PackedByteArray = []
	out.resize(WIDTHS.get(kind, 0))
	match kind:
		Kind.STRING:
			return (value as String).to_utf8_buffer()
		Kind.BYTES:
			return value
		Kind.MESSAGE:
			return (value as AmbitStruct).encode() if value else out
		Kind.DOUBLE:
			out.encode_double(0, value)
		Kind.FLOAT:
			out.encode_float(0, value)
		Kind.FIXED32, Kind.SFIXED32:
			out.encode_u32(0, value)
		Kind.FIXED64, Kind.SFIXED64:
			out.encode_s64(0, value)
		Kind.SINT32, Kind.SINT64:
			AmbitRecords.put_varint(out, value * 2 ^ (-1 if value < 0 else 0))
		_:
			AmbitRecords.put_varint(out, int(value))
	return out
