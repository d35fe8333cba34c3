extends AmbitTest
## Plays the sample beside another player.


func run() -> void:
	var main: Node = (load("res://sample/main.tscn") as PackedScene).instantiate()
	add_child(main)
	client = main.get_node("Client")
	var spawner: AmbitSpawner = main.get_node("Spawner")
	var label_of: Callable = func(node: Node) -> String: return (node.get_node("Label") as Label3D).text if node.has_node("Label") else ""
	var node_labelled: Callable = func(text: String) -> Node:
		var found: Array[Node] = spawner.get_children().filter(func(node: Node) -> bool: return label_of.call(node) == text)
		return found[0] if found else null

	await until(func() -> bool: return node_labelled.call("Godot") and node_labelled.call("Heron"))
	var me: Node3D = node_labelled.call("Godot")
	var other: Node3D = node_labelled.call("Heron")
	# The meadow loops, and the other player is shown at whichever image is nearest.
	expect(other.position.posmod(192), Vector3(5, 0, 190))
	expect(other.position.distance_to(me.position) < 20, true)
	expect(spawner.get_node_of(client.get_entity_named("meadow", "fountain")).scene_file_path, "res://sample/fountain.tscn")

	var goal: float = me.position.z + 3
	Input.action_press("ui_down")
	await until(func() -> bool: return me.position.z > goal)
	Input.action_release("ui_down")
	(main.get_node("Chat") as LineEdit).text_submitted.emit("hello from Godot")
	print("stands at %f %f" % [me.position.x, -me.position.z])

	await until(func() -> bool: return label_of.call(other) == "Heron: hello" and other.position.posmod(192) == Vector3(6, 0, 190))
	print("was greeted")
	await other.tree_exited
