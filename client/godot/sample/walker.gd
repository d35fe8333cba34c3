extends Node3D
## A player or a bot, with its name or its last words above it.

const SPEECH_SECONDS: float = 5.0

## The spawner sets it.
var entity: AmbitEntity

var _words: String
var _speaks_for: float

@onready var _body: Node3D = $Body
@onready var _label: Label3D = $Label


func _ready() -> void:
	# Both types have the call Say.
	entity.connect(&"say_called", _on_say_called)


func _process(delta: float) -> void:
	_speaks_for -= delta
	_body.rotation_degrees.y = entity.get_field("yaw")
	_label.text = "%s: %s" % [entity.get_field("label"), _words] if _speaks_for > 0 else entity.get_field("label")


func _on_say_called(line: DemoWorld.LineStruct, _from: String) -> void:
	_words = line.text
	_speaks_for = SPEECH_SECONDS
