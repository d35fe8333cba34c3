@abstract class_name AmbitTest
extends Node
## The game's side of a test. It prints a line to tell the Go side that it is its turn. Any error fails the test.

var arguments: PackedStringArray = OS.get_cmdline_user_args().slice(1)
var client: AmbitClient


@abstract func run() -> void


func expect(got: Variant, want: Variant) -> void:
	if typeof(got) != typeof(want) or got != want:
		push_error("got %s, want %s" % [var_to_str(got), var_to_str(want)])


func succeed(reply: AmbitReply) -> AmbitReply:
	expect(str(reply), "ok")
	return reply


## The Go side gives up if this takes too long.
func until(condition: Callable) -> void:
	while not condition.call():
		await get_tree().process_frame


## Returns a list that gets each emission's arguments.
func record(source: Signal) -> Array[Array]:
	var emissions: Array[Array] = []
	source.connect(func(...given: Array) -> void: emissions.append(given))
	return emissions


func add_client() -> void:
	client = AmbitClient.new()
	client.world = load("res://test/generated/ambit_world.gd")
	client.url = arguments[0]
	client.user = "ann"
	add_child(client)


func add_spawner(types: Array[String], root: Node) -> AmbitSpawner:
	var scene: PackedScene = PackedScene.new()
	scene.pack(root)
	root.free()
	var spawner: AmbitSpawner = AmbitSpawner.new()
	spawner.client = client
	for type: String in types:
		spawner.scenes[type] = scene
	add_child(spawner)
	return spawner


## Logs in, and follows a new entity until it is in view.
func enter(type: String, at: Vector3) -> AmbitEntity:
	expect(await client.connect_to_gateway(), true)
	var id: int = succeed(await client.spawn(type, "yard", at)).id
	succeed(await client.follow(id))
	await until(client.is_synced)
	return client.get_entity(id)
