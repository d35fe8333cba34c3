@abstract class_name AmbitStruct
extends RefCounted
## A message of the world's [code].proto[/code] files. [code]ambit gen[/code] writes a class for each.
##
## A struct that an entity gives is a copy. To change the entity, write the struct back.


## Returns its protobuf encoding, which is the same for equal values.
func encode() -> PackedByteArray:
	var out: PackedByteArray = []
	for member: AmbitMember in _members():
		member.write(out, get(member.property))
	return out


## Replaces its members, and returns it. With a core, it reads the data as that core's version of the world has it.
func decode(data: PackedByteArray, core: AmbitCore = null, depth: int = 0) -> AmbitStruct:
	var records: Dictionary[int, Array] = AmbitRecords.split(data)
	for member: AmbitMember in _members():
		member.is_widened = core and member.is_float_list() and core.member_is_double(_message(), member.number)
		set(member.property, member.read(records, core, depth))
	return self


## Its full name in the [code].proto[/code] files.
@abstract func _message() -> String


@abstract func _members() -> Array[AmbitMember]
