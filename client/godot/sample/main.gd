extends Node3D
## Joins the demo, which [code]ambit dev[/code] serves. Pass another gateway as [code]godot -- URL[/code].

const PORTAL_REACH: float = 3.5
const SPEED: float = 14.0
const CAMERA_OFFSET: Vector3 = Vector3(0, 15, 21)

var _me: DemoWorld.PlayerEntity
var _is_travelling: bool
var _transport: String = "websocket"

@onready var _client: AmbitClient = $Client
@onready var _camera: Camera3D = $Camera
@onready var _ground: MeshInstance3D = $Ground
@onready var _status: Label = $Status
@onready var _chat: LineEdit = $Chat


func _ready() -> void:
	for argument: String in OS.get_cmdline_user_args():
		if argument.begins_with("ws"):
			_client.url = argument
	_client.user = "godot-%04d" % randi_range(0, 9999)
	_client.logged_in.connect(_enter)
	# After a long outage the server has let the player go.
	_client.resumed.connect(_enter)
	_client.entity_added.connect(_on_entity_added)
	_client.transport_changed.connect(func(transport: String) -> void: _transport = transport)
	_client.disconnected.connect(_on_disconnected)
	_client.refused.connect(func(reply: AmbitReply) -> void: push_warning(reply))
	_chat.text_submitted.connect(_say)
	_client.connect_to_gateway()


func _process(delta: float) -> void:
	if _me == null or not _me.is_in_replica:
		return
	_walk(delta)
	_camera.position = _me.position + CAMERA_OFFSET
	# The ground's pattern repeats, so it can follow in whole steps.
	_ground.position = _me.position.snapped(Vector3(8, 0, 8))
	if _client.is_online():
		_status.text = "%s, by %s. %d entities in view. Walk with the arrow keys." % [_me.map, _transport, _client.get_entities().size()]


func _enter() -> void:
	var owned: Array[int] = _client.get_owned_ids("Player")
	if owned.is_empty():
		var start: Vector3 = Vector3(11, 0, 0).rotated(Vector3.UP, randf() * TAU)
		var reply: AmbitReply = await _client.spawn("Player", "meadow", start, {"label": "Godot"})
		if reply.ok:
			_client.follow(reply.id)
	elif _me == null:
		_client.follow(owned[0])


func _walk(delta: float) -> void:
	var stick: Vector2 = Input.get_vector("ui_left", "ui_right", "ui_up", "ui_down")
	if stick == Vector2.ZERO or _chat.has_focus() or _is_travelling:
		return
	_me.move(_me.position + Vector3(stick.x, 0, stick.y) * SPEED * delta, {"yaw": rad_to_deg(-stick.angle())})
	for entity: AmbitEntity in _client.get_entities():
		if entity is DemoWorld.PortalEntity and entity.position.distance_to(_me.position) < PORTAL_REACH:
			_travel()


func _travel() -> void:
	_is_travelling = true
	await _me.travel()
	# The reply may come before the jump does.
	await get_tree().create_timer(0.4).timeout
	_is_travelling = false


func _say(text: String) -> void:
	_chat.clear()
	_chat.release_focus()
	if _me and text:
		var line: DemoWorld.LineStruct = DemoWorld.LineStruct.new()
		line.text = text
		_me.say(line)


func _on_entity_added(entity: AmbitEntity) -> void:
	if entity.is_owned and entity is DemoWorld.PlayerEntity:
		_me = entity


func _on_disconnected(_reason: String, message: String, retrying: bool) -> void:
	_status.text = "Reconnecting. The world stays as you last saw it." if retrying else "Disconnected: " + message
