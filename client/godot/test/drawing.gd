extends AmbitTest
## Predicts a skater across a seam, with the origin following, and draws a crate over chunks.


class Skating:
	extends TrialWorld.SkaterModel

	var push: float
	var closes: AmbitClient

	func _read_input(_entity: TrialWorld.SkaterEntity, input: TrialWorld.StickStruct) -> void:
		input.push = push
		if closes:
			closes.close()

	func _step(entity: TrialWorld.SkaterEntity, body: TrialWorld.BodyStruct, input: TrialWorld.StickStruct, delta: float) -> void:
		body.x += input.push * entity.pace * delta
		body.effort += input.push * input.push * delta

	func _position(body: TrialWorld.BodyStruct) -> PackedFloat64Array:
		return [body.x, body.y, body.z]

	func _place(body: TrialWorld.BodyStruct, x: float, y: float, z: float) -> void:
		body.x = x
		body.y = y
		body.z = z


func run() -> void:
	add_client()
	client.origin_radius = 4
	client.track_chunks = true
	var solid: AmbitSpawner = add_spawner(["Skater", "Crate", "Node"], Node3D.new())
	var flat: AmbitSpawner = add_spawner(["Crate"], Node2D.new())
	var skating: Skating = Skating.new()
	client.predict(skating)
	var shifts: Array[Array] = record(client.origin_shifted)
	var me: TrialWorld.SkaterEntity = await enter("Skater", Vector3(996, 0, 0))
	expect([shifts, client.get_origin(), client.get_loop("yard")], [[[Vector3(996, 0, 0)]], Vector3(996, 0, 0), Vector3(1000, 0, 0)])

	var crate: TrialWorld.CrateEntity = client.get_entity_named("yard", "crate")
	await until(func() -> bool: return crate.is_drawn and me.is_drawn)
	var node: Node3D = solid.get_node_of(crate)
	expect([node.position, (flat.get_node_of(crate) as Node2D).position], [Vector3(9, 1, -12), Vector2(9, -12) * 32])
	expect([node.visible, client.get_chunk_at("yard", crate.position)], [false, Vector3i(0, 1, 0)])
	client.set_chunk_loaded("yard", Vector3i(0, 1, 0), true)
	await until(func() -> bool: return node.visible)
	crate.conceal(true)
	await until(func() -> bool: return not node.visible)

	var crossings: Array[Array] = record(me.crossed)
	skating.push = 0.7
	await until(func() -> bool: return me.get_predicted_state().effort > 0)
	expect(me.get_predicted_state().x > me.body.x, true)
	await until(func() -> bool: return me.body.x > 7 and me.body.x < 500)
	skating.push = 0
	await until(func() -> bool: return me.body.encode() == me.get_predicted_state().encode())
	await until(func() -> bool: return (solid.get_node_of(me) as Node3D).position.distance_to(me.position) < 0.02)
	expect([crossings[0], shifts.size() > 1], [[Vector3i(99, 0, 0), Vector3i(0, 0, 0)], true])
	# A step that differed would be corrected at each of some ten reports. A machine that stalls may cost one or two.
	expect(client.get_corrections() <= 2, true)

	var id: int = succeed(await client.spawn("Node", "yard", me.position, {"yaw": 90})).id
	await until(func() -> bool: return client.get_entity(id) and client.get_entity(id).is_drawn)
	var turned: Node3D = solid.get_node_of(client.get_entity(id))
	expect(turned.basis.x.is_equal_approx(Vector3.FORWARD), true)

	# Closing from within a signal must be safe.
	crate.stock_changed.connect(func(_stock: int) -> void: client.close())
	print("awaits stock")
	await node.tree_exited
	expect([client.get_entities(), crate.is_in_replica, (await crate.destroy()).error], [[], false, "unavailable"])

	# A game that logs in again as soon as a command fails must get that login's own outcome.
	expect(await client.connect_to_gateway(), true)
	var logins: Array[bool] = []
	var retry: Callable = func() -> void:
		await client.follow(me.id)
		logins.append(await client.connect_to_gateway())
	retry.call()
	client.close()
	await until(func() -> bool: return not logins.is_empty())
	expect(logins, [true])

	# A model that closes the client is not called again with an entity that has gone.
	skating.closes = client
	client.follow(me.id)
	await client.closed
