class_name AmbitReply
extends RefCounted
## The outcome of a command.

signal _settled

var ok: bool
## Why it failed, such as [code]"not_found"[/code] or [code]"conflict"[/code]. With [code]"unknown"[/code] it may have been applied.
var error: String
var message: String
## The entity that a spawn has made.
var id: int
## What a call has returned, or null.
var result: AmbitStruct

var _is_settled: bool
var _core: AmbitCore
## Keeps the command's entity from being freed, which would strand whatever awaits that entity's method.
@warning_ignore("unused_private_class_variable")
var _subject: RefCounted


static func _failure(code: String, why: String) -> AmbitReply:
	var reply: AmbitReply = AmbitReply.new()
	reply._settle(code, why, 0, PackedByteArray())
	return reply


func _settle(code: String, why: String, spawned: int, encoded_result: PackedByteArray) -> void:
	ok = code.is_empty()
	error = code
	message = why
	id = spawned
	result = result.decode(encoded_result, _core) if ok and result else null
	_core = null
	_is_settled = true
	_settled.emit()


func _to_string() -> String:
	return "ok" if ok else "%s: %s" % [error, message]
