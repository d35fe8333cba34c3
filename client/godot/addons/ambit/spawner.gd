class_name AmbitSpawner
extends Node
## Keeps a scene for each drawn entity, as a child of this node, and moves it in every frame.
##
## If a scene's root has a property [code]entity[/code], that is set before the scene enters the tree. A [Node3D] or a
## [Node2D] is placed where the entity is drawn, and turned by the type's heading field, so that its +x points that way.

signal spawned(node: Node, entity: AmbitEntity)
## The node is freed at the end of the frame.
signal despawned(node: Node, entity: AmbitEntity, destroyed: bool)

@export var client: AmbitClient
## A scene for each type of entity that is to be drawn, by the type's name.
@export var scenes: Dictionary[String, PackedScene] = {}
## For a [Node2D], which shows the map from above.
@export var pixels_per_metre: float = 32.0

var _nodes: Dictionary[AmbitEntity, Node] = {}
## The nodes whose rotation is their entity's. Any other is left to the game.
var _turned: Dictionary[AmbitEntity, bool] = {}


func _init() -> void:
	# After the game's own scripts, so that a player's move shows in the same frame.
	process_priority = 100


func _ready() -> void:
	if client == null:
		push_error("An AmbitSpawner needs a client.")
		return
	for type: String in scenes:
		client.interpolate(type)
	client.entity_drawn.connect(_spawn)
	client.entity_undrawn.connect(_despawn)
	client.closed.connect(_despawn_all)
	for entity: AmbitEntity in client.get_entities():
		if entity.is_drawn:
			_spawn(entity)


func _process(_delta: float) -> void:
	for entity: AmbitEntity in _nodes:
		if is_instance_valid(_nodes[entity]):
			_place(_nodes[entity], entity)


## Returns null if the entity has no node.
func get_node_of(entity: AmbitEntity) -> Node:
	return _nodes[entity] if is_instance_valid(_nodes.get(entity)) else null


func _spawn(entity: AmbitEntity) -> void:
	if not scenes.has(entity.type):
		return
	var node: Node = scenes[entity.type].instantiate()
	node.set(&"entity", entity)
	_nodes[entity] = node
	_place(node, entity)
	add_child(node)
	spawned.emit(node, entity)


func _despawn(entity: AmbitEntity, destroyed: bool) -> void:
	var node: Node = get_node_of(entity)
	_nodes.erase(entity)
	_turned.erase(entity)
	if node:
		despawned.emit(node, entity, destroyed)
		node.queue_free()


func _despawn_all() -> void:
	for entity: AmbitEntity in _nodes.keys():
		_despawn(entity, false)


func _place(node: Node, entity: AmbitEntity) -> void:
	var at: Vector3 = entity.drawn_position
	var heading: float = entity.heading
	if heading != 0.0:
		_turned[entity] = true
	if node is Node3D:
		(node as Node3D).position = at
		if _turned.has(entity):
			(node as Node3D).rotation.y = heading
	elif node is Node2D:
		(node as Node2D).position = Vector2(at.x, at.z) * pixels_per_metre
		if _turned.has(entity):
			(node as Node2D).rotation = -heading
	if client.track_chunks and entity.is_in_replica:
		node.set(&"visible", entity.is_shown())
