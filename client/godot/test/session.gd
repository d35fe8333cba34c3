extends AmbitTest
## Logs in over TLS, renews its token, is steered, resumes, and is kicked. Its arguments are a URL, a certificate and a token.

var _fetches: int


func fetch_token() -> String:
	await get_tree().process_frame
	_fetches += 1
	return arguments[2]


func run() -> void:
	add_client()
	var trusted: X509Certificate = X509Certificate.new()
	trusted.load(arguments[1])
	client.tls_options = TLSOptions.client(trusted)
	var outages: Array[Array] = record(client.disconnected)
	client.token = "not a token"
	expect(await client.connect_to_gateway(), false)
	expect(outages.pop_back()[0], "refused")

	client.token = ""
	client.fetch_token = fetch_token
	var transports: Array[Array] = record(client.transport_changed)
	var added: Array[Array] = record(client.entity_added)
	var me: TrialWorld.NodeEntity = await enter("Node", Vector3.ZERO)
	await until(func() -> bool: return transports == [["udp"]])
	succeed(await me.set_script_(PackedByteArray(range(3000))))
	succeed(await client.renew(arguments[2]))

	print("is on datagrams")
	await client.gateway_changed
	expect(outages, [])
	succeed(await me.set_gold(1))

	print("was steered")
	await client.resumed
	expect([outages.size(), outages[0][2], _fetches > 1, added.size(), client.get_owned_ids("Node")], [1, true, true, 1, [me.id]])
	succeed(await me.set_gold(2))

	print("has resumed")
	await client.disconnected
	expect([outages[1][0], outages[1][2], me.gold], ["kicked", false, 2])
