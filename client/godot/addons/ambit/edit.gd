class_name AmbitEdit
extends RefCounted
## Changes part of a field without reading it first. Give edits to [method AmbitEntity.edit].

var _field: String
var _change: String
var _value: Variant
var _more: Dictionary


func _init(field: String, change: String, value: Variant, more: Dictionary = {}) -> void:
	_field = field
	_change = change
	_value = value
	_more = more


## Adds to a number. If the sum would be outside a bound that is given, the command fails with [code]"conflict"[/code].
static func add(field: String, amount: Variant, at_least: Variant = null, at_most: Variant = null) -> AmbitEdit:
	return AmbitEdit.new(field, "add", amount, {"min": [at_least], "max": [at_most]})


## Is [method add] for one entry of a map of numbers. An absent entry counts as 0.
static func add_to_entry(field: String, key: Variant, amount: Variant, at_least: Variant = null, at_most: Variant = null) -> AmbitEdit:
	var edit: AmbitEdit = add(field, amount, at_least, at_most)
	edit._more["entry"] = str(key)
	return edit


static func append(field: String, values: Array) -> AmbitEdit:
	return AmbitEdit.new(field, "append", values)


## Takes away the first occurrence of each value.
static func remove(field: String, values: Array) -> AmbitEdit:
	return AmbitEdit.new(field, "remove", values)


static func put(field: String, entries: Dictionary) -> AmbitEdit:
	return AmbitEdit.new(field, "put", entries)


static func delete(field: String, keys: Array) -> AmbitEdit:
	var entries: Dictionary = {}
	for key: Variant in keys:
		entries[key] = null
	return AmbitEdit.new(field, "delete", entries)


## Overwrites part of a field of bytes, which grows if it must.
static func splice(field: String, offset: int, bytes: PackedByteArray) -> AmbitEdit:
	return AmbitEdit.new(field, "splice", bytes, {"offset": offset})


## Returns it as AmbitCore takes it, or an empty dictionary if it does not fit the field.
func _encode(member: AmbitMember) -> Dictionary:
	if member == null or (_value is not int and _value is not float if _change == "add" else not member.accepts(_value)):
		return {}
	return _more.merged({"field": _field, "change": _change, "value": [_value] if _change == "add" else member.to_datum(_value)})
