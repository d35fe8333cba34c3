class_name AmbitEntity
extends RefCounted
## An entity of an [AmbitClient]'s replica. [code]ambit gen[/code] writes a class for each type, with its fields and calls.
##
## Positions are in Godot's axes, from the client's origin. Once an entity is neither in the replica nor drawn, it keeps its
## last position, and its fields read as zero.

@warning_ignore_start("unused_signal")
signal moved(teleported: bool)
## A generated class also has a typed signal for each field.
signal changed(field: String, value: Variant)
signal level_changed
signal owner_changed
signal parent_changed
signal teams_changed
## On a looping map, its position has jumped by a period.
signal wrapped
## The chunk tracker has shown or hidden it. See [method is_shown].
signal shown_changed
signal crossed(from: Vector3i, to: Vector3i)
## It has left the replica. It can still be read in this signal.
signal removed(destroyed: bool)

## How much detail this client gets of an entity.
enum Level { NONE, FOREGROUND, MIDGROUND, BACKGROUND }

var id: int
var type: String
var name: String
## The user who owns it, or empty.
var owner: String
var map: String
## The entity that it is attached to, or 0.
var parent_id: int
var level: Level
var teams: PackedStringArray
## Whether this client's player owns it.
var is_owned: bool
var is_in_replica: bool
var is_drawn: bool
## The newest position.
var position: Vector3:
	get:
		return _core.position(_pointer) if _pointer else _last_position
## Where to draw it in this frame.
var drawn_position: Vector3:
	get:
		return _core.drawn_position(_pointer) if _pointer else _last_position
## The angle about the y axis, in radians, by which the type's heading field turns it from +x. It is 0 with no such field.
var heading: float:
	get:
		return deg_to_rad(_core.heading(_pointer)) if _pointer else 0.0

var _client: AmbitClient
var _core: AmbitCore
## The C SDK's entity. It must be 0 before the SDK frees that.
var _pointer: int
var _members: Dictionary[String, AmbitMember] = {}
var _last_position: Vector3


## Returns a field by its name in the world, such as [code]"bag.gold"[/code]. One that this client does not hold has its default.
func get_field(field: String) -> Variant:
	return _decode(field, _core.field(_pointer, field) if _pointer else null)


## Whether this client holds a field, and the field is set.
func has_field(field: String) -> bool:
	return _pointer and _core.has_field(_pointer, field)


## Whether it is held from a map that the client does not view.
func is_elsewhere() -> bool:
	return _pointer and _core.is_elsewhere(_pointer)


## Whether it is over a loaded chunk and not concealed. It needs [member AmbitClient.track_chunks].
func is_shown() -> bool:
	return _pointer and _core.is_shown(_pointer)


## Has the chunk tracker hide it on this client alone, or stop doing so.
func conceal(concealed: bool) -> void:
	if is_in_replica:
		_core.conceal(_pointer, concealed)


## Moves an entity that this player moves, perhaps with numbers such as its heading. Call it in every frame in which the
## entity moves. It gets no reply, and a refusal is [signal AmbitClient.refused].
func move(to: Vector3, fields: Dictionary = {}) -> void:
	if is_instance_valid(_client):
		_client._move(self, to, fields)


## Writes fields, all or none. Null stands for a field's default. An owner's write of plain values shows at once, with no signal.
func write(fields: Dictionary, options: AmbitOptions = null) -> AmbitReply:
	return await _send({"op": "set", "fields": fields}, options)


## Places an attached entity on its parent, in the parent's own axes.
func set_offset(offset: Vector3, options: AmbitOptions = null) -> AmbitReply:
	return await _send({"op": "set", "offset": offset}, options)


## Makes edits, all or none.
func edit(edits: Array[AmbitEdit], options: AmbitOptions = null) -> AmbitReply:
	return await _send({"op": "set", "edits": edits}, options)


func destroy(options: AmbitOptions = null) -> AmbitReply:
	return await _send({"op": "destroy"}, options)


## Holds it at a level or a nearer one, for this client. [constant NONE] ends that.
func pin(at_level: Level) -> AmbitReply:
	return await _send({"op": "pin", "level": at_level}, null)


## A generated class gives its fields, by their names in the world.
func _fields() -> Dictionary[String, AmbitMember]:
	return {}


## A generated class gives each of its calls' signal, and the class of its arguments or null.
func _calls() -> Dictionary[String, Array]:
	return {}


func _call(method: String, args: AmbitStruct, result: AmbitStruct, options: AmbitOptions) -> AmbitReply:
	var encoded: PackedByteArray = args.encode() if args else PackedByteArray()
	return await _send({"op": "call", "method": method, "args": [encoded, true], "result": result, "shooter": _pointer}, options)


func _predicted(state: AmbitStruct) -> AmbitStruct:
	var encoded: Variant = _core.predicted_state(_pointer) if _pointer else null
	return null if encoded == null else state.decode(encoded, _core)


func _send(command: Dictionary, options: AmbitOptions) -> AmbitReply:
	if not is_instance_valid(_client):
		return AmbitReply._failure("unavailable", "the entity's client has been freed")
	return await _client._send(command.merged({"id": id, "type": type, "subject": self}), options)


## The value is null if the entity has gone, if the world no longer has the field, or if the field is not set.
func _decode(field: String, value: Variant) -> Variant:
	var member: AmbitMember = _members.get(field)
	if member == null or value != null and not member.is_nested():
		return value
	member.is_widened = _pointer and member.is_float_list() and _core.field_is_double(_pointer, field)
	return member.read(AmbitRecords.split(value if value is PackedByteArray else PackedByteArray()), _core)


func _take_header(header: Array) -> void:
	id = header[1]
	name = header[2]
	owner = header[3]
	map = header[4]
	parent_id = header[5]
	level = header[6]
	is_owned = header[7]
	teams = (header[8] as String).split(" ", false)


func _release() -> void:
	_last_position = drawn_position
	is_in_replica = false
	is_drawn = false
	_pointer = 0
	_core = null


func _to_string() -> String:
	return "%s %s" % [type, String.num_uint64(id, 16).lpad(16, "0")]
