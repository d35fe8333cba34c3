@abstract class_name AmbitModel
extends RefCounted
## The client's half of a model that game logic runs. Extend the class that [code]ambit gen[/code] writes for the type,
## and give an instance to [method AmbitClient.predict].
##
## A state is as the authority has it: in the map's coordinates, with z up. The methods here carry encoded states and
## inputs between the C SDK and the generated class's typed methods.

@warning_ignore("unused_private_class_variable")
var _type: String
var _state_class: GDScript
var _input_class: GDScript
var _client: AmbitClient


func _decode(struct: GDScript, data: PackedByteArray) -> AmbitStruct:
	var value: AmbitStruct = struct.new()
	return value.decode(data, _client._core)


func _encoded_input(entity: int) -> PackedByteArray:
	var input: AmbitStruct = _input_class.new()
	call(&"_read_input", _client._entity_at(entity), input)
	return input.encode()


func _encoded_step(entity: int, encoded: PackedByteArray, input: PackedByteArray, delta: float) -> PackedByteArray:
	var state: AmbitStruct = _decode(_state_class, encoded)
	call(&"_step", _client._entity_at(entity), state, _decode(_input_class, input), delta)
	return state.encode()


func _encoded_position(state: PackedByteArray) -> PackedFloat64Array:
	return call(&"_position", _decode(_state_class, state))


func _encoded_place(encoded: PackedByteArray, x: float, y: float, z: float) -> PackedByteArray:
	var state: AmbitStruct = _decode(_state_class, encoded)
	call(&"_place", state, x, y, z)
	return state.encode()


func _encoded_equal(predicted: PackedByteArray, actual: PackedByteArray) -> bool:
	return call(&"_equal", _decode(_state_class, predicted), _decode(_state_class, actual))


func _encoded_idle(state: PackedByteArray) -> PackedByteArray:
	var input: AmbitStruct = _input_class.new()
	call(&"_idle", _decode(_state_class, state), input)
	return input.encode()


func _encoded_aim(entity: int, input: PackedByteArray) -> PackedVector3Array:
	return call(&"_aim", _client._entity_at(entity), _decode(_input_class, input))
