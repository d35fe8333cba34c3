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


## Replaces its members, and returns it.
func decode(data: PackedByteArray, depth: int = 0) -> AmbitStruct:
	var records: Dictionary[int, Array] = AmbitRecords.split(data)
	for member: AmbitMember in _members():
		set(member.property, member.read(records, depth))
	return self


@abstract func _members() -> Array[AmbitMember]
