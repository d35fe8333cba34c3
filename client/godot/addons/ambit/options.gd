class_name AmbitOptions
extends RefCounted
## What a command may have besides its arguments. The methods can be chained.

var _key: String
var _conditions: Dictionary = {}
var _aim: Dictionary = {}


## A command that is repeated with the same key takes effect once. The client repeats it by itself after a lost connection.
func with_key(key: String) -> AmbitOptions:
	_key = key
	return self


## A write or an edit fails with [code]"conflict"[/code] unless these fields have these values.
func only_if(fields: Dictionary) -> AmbitOptions:
	_conditions = fields
	return self


## A call carries where this client draws the shooter, and the entities nearest to a line of fire.
func aimed(shooter: AmbitEntity, from: Vector3, direction: Vector3) -> AmbitOptions:
	_aim = {"entity": shooter, "aim_from": from, "aim_direction": direction}
	return self
