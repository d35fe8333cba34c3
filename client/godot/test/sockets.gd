extends AmbitTest
## Tries an [AmbitSocket] against peers in this process, where a real gateway would not bring the case about.


func run() -> void:
	await _check_that_tls_loses_nothing_on_a_full_link()
	await _check_that_datagrams_reach_a_named_host()


func _check_that_tls_loses_nothing_on_a_full_link() -> void:
	var crypto: Crypto = Crypto.new()
	var key: CryptoKey = crypto.generate_rsa(2048)
	var certificate: X509Certificate = crypto.generate_self_signed_certificate(key, "CN=localhost,O=test,C=GB")
	var server: TCPServer = TCPServer.new()
	server.listen(0, "127.0.0.1")
	var socket: AmbitSocket = AmbitSocket.new("wss://127.0.0.1:%d/ws" % server.get_local_port(), TLSOptions.client(certificate, "localhost"))
	await until(func() -> bool: return socket.receive() == AmbitSocket.State.OPENING and server.is_connection_available())
	var tls: StreamPeerTLS = StreamPeerTLS.new()
	tls.accept_stream(server.take_connection(), TLSOptions.server(key, certificate))
	var peer: WebSocketPeer = WebSocketPeer.new()
	peer.inbound_buffer_size = 64 << 20
	peer.max_queued_packets = 1 << 16
	peer.accept_stream(tls)
	while socket.receive() == AmbitSocket.State.OPENING:
		peer.poll()
		await get_tree().process_frame

	# The peer reads nothing until the link is full, and some more messages wait.
	var message: PackedByteArray = PackedByteArray(range(1000))
	var sent: int = 0
	while socket.unsent() < 5 * message.size():
		socket.send(message)
		sent += 1
	socket.send(PackedByteArray([1]))
	var received: Array[PackedByteArray] = []
	while received.is_empty() or received.back() == message:
		if peer.get_available_packet_count() > 0:
			received.append(peer.get_packet())
		else:
			socket.receive()
			peer.poll()
			await get_tree().process_frame
	expect(received.size(), sent + 1)


func _check_that_datagrams_reach_a_named_host() -> void:
	var peer: PacketPeerUDP = PacketPeerUDP.new()
	peer.bind(0, IP.resolve_hostname("localhost"))
	var socket: AmbitSocket = AmbitSocket.new("", null)
	expect(socket.open_udp("localhost", peer.get_local_port()), true)
	socket.send_udp(PackedByteArray([1]))
	await until(func() -> bool: return peer.get_available_packet_count() > 0)
	expect(peer.get_packet(), PackedByteArray([1]))
	peer.set_dest_address(peer.get_packet_ip(), peer.get_packet_port())
	peer.put_packet(PackedByteArray([2]))
	await until(func() -> bool: return socket.receive_udp() == PackedByteArray([2]))
