class_name AmbitSocket
extends RefCounted
## A connection's WebSocket, and the UDP socket beside it. Only the addon uses it.
##
## Godot's [WebSocketPeer] drops the messages that arrive together with a close. A gateway's last message says why it
## closes, so a kicked player would dial again, and a steered one would lose replies. Hence this client of RFC 6455.

enum State { OPENING, OPEN, CLOSED, BROKEN }
enum Opcode { CONTINUATION = 0, BINARY = 2, CLOSE = 8, PING = 9, PONG = 10 }

const MAX_HEADER_BYTES: int = 16 << 10
const MAX_MESSAGE_BYTES: int = 16 << 20
const READ_BYTES: int = 64 << 10
const UDP_BUFFER_BYTES: int = 1 << 20
const CLOSE_MSEC: int = 1000
const ACCEPT_SUFFIX: String = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

var _state: State = State.OPENING
var _cause: String
var _host: String
var _port: int
var _lookup: int = IP.RESOLVER_INVALID_ID
## The addresses that have not been tried yet.
var _addresses: Array = []
var _tcp: StreamPeerTCP = StreamPeerTCP.new()
var _tls: StreamPeerTLS
var _tls_options: TLSOptions
var _udp: PacketPeerUDP
var _crypto: Crypto = Crypto.new()
var _request: PackedByteArray
var _accept: String
var _incoming: PackedByteArray
var _read: int
var _fragments: PackedByteArray
var _outgoing: PackedByteArray
## What the last write could not finish. TLS must be given just the same bytes again, or it counts the added ones as sent.
var _writing: PackedByteArray
var _close_by_msec: int


func _init(url: String, tls_options: TLSOptions) -> void:
	var parts: RegExMatch = RegEx.create_from_string(r"^(wss?)://((\[[\w:.]+\]|[\w.-]+)(?::(\d+))?)(/[!-~]*)\z").search(url)
	if parts == null:
		_end(State.BROKEN, "the URL must be like ws://127.0.0.1:7700/ws")
		return
	if parts.get_string(1) == "wss":
		_tls = StreamPeerTLS.new()
		_tls_options = tls_options
	_host = parts.get_string(3).trim_prefix("[").trim_suffix("]")
	_port = parts.get_string(4).to_int() if parts.get_string(4) else (443 if _tls else 80)
	_lookup = IP.resolve_hostname_queue_item(_host)
	var key: String = Marshalls.raw_to_base64(_crypto.generate_random_bytes(16))
	_accept = Marshalls.raw_to_base64((key + ACCEPT_SUFFIX).sha1_buffer())
	var lines: PackedStringArray = [
		"GET %s HTTP/1.1" % parts.get_string(5),
		"Host: " + parts.get_string(2),
		"Upgrade: websocket",
		"Connection: Upgrade",
		"Sec-WebSocket-Key: " + key,
		"Sec-WebSocket-Version: 13",
	]
	_request = ("\r\n".join(lines) + "\r\n\r\n").to_ascii_buffer()


## Returns the next message as a [PackedByteArray], or else the [enum State].
func receive() -> Variant:
	if _state == State.OPENING:
		_open()
	while _state == State.OPEN:
		var before: int = _read
		var message: Variant = _take_frame()
		if message != null:
			return message
		if _read == before and _state == State.OPEN and not _fill():
			_flush()
			break
	return _state


func cause() -> String:
	return _cause


func send(message: PackedByteArray) -> void:
	_send_frame(Opcode.BINARY, message)


func unsent() -> int:
	return _writing.size() + _outgoing.size()


func close() -> void:
	_udp = null
	_close_by_msec = Time.get_ticks_msec() + CLOSE_MSEC
	if _state == State.OPEN:
		_send_frame(Opcode.CLOSE, PackedByteArray([0x03, 0xe8]))
	else:
		_end(State.CLOSED, "")


## Lets a closed socket's last messages leave, and returns whether that is over.
func has_finished() -> bool:
	if _close_by_msec == 0:
		return false
	while Time.get_ticks_msec() < _close_by_msec and receive() is PackedByteArray:
		pass
	return _state != State.OPEN or Time.get_ticks_msec() >= _close_by_msec


## The socket is not connected, so that its source address follows the machine's. A datagram's tag proves its sender.
func open_udp(host: String, port: int) -> bool:
	_udp = PacketPeerUDP.new()
	return _udp.bind(0, "*", UDP_BUFFER_BYTES) == OK and _udp.set_dest_address(host if host else _tcp.get_connected_host(), port) == OK


func send_udp(datagram: PackedByteArray) -> void:
	_udp.put_packet(datagram)


func receive_udp() -> PackedByteArray:
	return _udp.get_packet() if _udp.get_available_packet_count() > 0 else PackedByteArray()


func _end(state: State, why: String) -> void:
	if _lookup != IP.RESOLVER_INVALID_ID:
		IP.erase_resolve_item(_lookup)
		_lookup = IP.RESOLVER_INVALID_ID
	if _state <= State.OPEN:
		_state = state
		_cause = why


func _open() -> void:
	if not _dial() or _tls and not _shake_hands():
		return
	_request = _write(_request)
	if not _fill():
		return
	var response: String = _incoming.slice(0, MAX_HEADER_BYTES).get_string_from_ascii()
	var end: int = response.find("\r\n\r\n")
	if end < 0:
		if _incoming.size() >= MAX_HEADER_BYTES:
			_end(State.BROKEN, "the server does not answer in HTTP")
	elif response.get_slice(" ", 1) == "101" and response.left(end).contains(_accept):
		_state = State.OPEN
		_read = end + 4
	else:
		_end(State.BROKEN, "the server answered %s; check the URL's path" % response.get_slice("\r", 0).left(80))


## Tries the host's addresses in turn, and returns whether one has connected.
func _dial() -> bool:
	if _lookup != IP.RESOLVER_INVALID_ID:
		if IP.get_resolve_item_status(_lookup) == IP.RESOLVER_STATUS_WAITING:
			return false
		_addresses = IP.get_resolve_item_addresses(_lookup)
		IP.erase_resolve_item(_lookup)
		_lookup = IP.RESOLVER_INVALID_ID
	_tcp.poll()
	match _tcp.get_status():
		StreamPeerTCP.STATUS_CONNECTED:
			_addresses.clear()
			_tcp.set_no_delay(true)
			return true
		StreamPeerTCP.STATUS_CONNECTING:
			pass
		_ when _addresses.is_empty():
			_end(State.BROKEN, "nothing answers at %s, port %d" % [_host, _port])
		_:
			_tcp = StreamPeerTCP.new()
			_tcp.connect_to_host(_addresses.pop_front(), _port)
	return false


func _shake_hands() -> bool:
	if _tls.get_status() == StreamPeerTLS.STATUS_DISCONNECTED:
		_tls.connect_to_stream(_tcp, _host, _tls_options)
	elif _tls.get_status() == StreamPeerTLS.STATUS_HANDSHAKING:
		_tls.poll()
	if _tls.get_status() >= StreamPeerTLS.STATUS_ERROR:
		_end(State.BROKEN, "TLS failed; check the gateway's certificate")
	return _tls.get_status() == StreamPeerTLS.STATUS_CONNECTED


func _stream() -> StreamPeer:
	return _tls as StreamPeer if _tls else _tcp


## Reads what has arrived, and returns whether there was any.
func _fill() -> bool:
	var is_up: bool
	if _tls:
		_tls.poll()
		is_up = _tls.get_status() == StreamPeerTLS.STATUS_CONNECTED
	else:
		_tcp.poll()
		is_up = _tcp.get_status() == StreamPeerTCP.STATUS_CONNECTED
	if not is_up:
		_end(State.BROKEN if _tcp.get_status() == StreamPeerTCP.STATUS_ERROR else State.CLOSED, "the connection was closed")
		return false
	# Asking for more than is there would lose it, if the end of the stream came next.
	var available: int = mini(_stream().get_available_bytes(), READ_BYTES)
	if available <= 0:
		return false
	if _read > 0:
		_incoming = _incoming.slice(_read)
		_read = 0
	var data: PackedByteArray = _stream().get_partial_data(available)[1]
	_incoming.append_array(data)
	return not data.is_empty()


## Passes one frame, if all of it is there, and returns the message that it completes, or null.
func _take_frame() -> Variant:
	if _incoming.size() < _read + 2:
		return null
	var head: int = _incoming[_read]
	var length: int = _incoming[_read + 1]
	var start: int = _read + {126: 4, 127: 10}.get(length, 2)
	if _incoming.size() < start:
		return null
	var is_masked: bool = length > 127
	if start > _read + 2:
		length = 0
		for byte: int in _incoming.slice(_read + 2, start):
			length = mini(length, MAX_MESSAGE_BYTES) << 8 | byte
	if is_masked or _fragments.size() + length > MAX_MESSAGE_BYTES:
		_end(State.CLOSED, "the server sent a WebSocket frame that is masked or too long")
		return null
	if _incoming.size() < start + length:
		return null
	_read = start + length
	return _use_frame(head & 0x7f, head > 0x7f, _incoming.slice(start, _read))


func _use_frame(opcode: int, is_last: bool, payload: PackedByteArray) -> Variant:
	match opcode:
		Opcode.BINARY, Opcode.CONTINUATION:
			_fragments.append_array(payload)
			if is_last:
				var message: PackedByteArray = _fragments
				_fragments = PackedByteArray()
				return message
		Opcode.PING:
			if unsent() < MAX_MESSAGE_BYTES:
				_send_frame(Opcode.PONG, payload)
		Opcode.PONG:
			pass
		Opcode.CLOSE:
			if _close_by_msec == 0:
				_send_frame(Opcode.CLOSE, payload.slice(0, 2))
			_end(State.CLOSED, "the gateway closed the connection")
		_:
			_end(State.CLOSED, "the server sent what is not binary; check that the URL is an Ambit gateway's")
	return null


func _send_frame(opcode: Opcode, payload: PackedByteArray) -> void:
	var size: int = payload.size()
	var size_bytes: int = 0 if size < 126 else (2 if size < 1 << 16 else 8)
	_outgoing.append(0x80 | opcode)
	_outgoing.append(0x80 | {2: 126, 8: 127}.get(size_bytes, size))
	for i: int in range(size_bytes - 1, -1, -1):
		_outgoing.append(size >> 8 * i & 0xff)
	var mask: PackedByteArray = _crypto.generate_random_bytes(4)
	_outgoing.append_array(mask)
	for i: int in size:
		_outgoing.append(payload[i] ^ mask[i & 3])
	_flush()


func _flush() -> void:
	if _state != State.OPEN:
		return
	_writing = _write(_writing)
	if _writing.is_empty():
		_writing = _write(_outgoing)
		_outgoing = PackedByteArray()


## Returns what could not be written yet. After a failure, reading reports the end, once it has given what came before.
func _write(data: PackedByteArray) -> PackedByteArray:
	if data.is_empty() or _tls and _tls.get_status() != StreamPeerTLS.STATUS_CONNECTED:
		return data
	var result: Array = _stream().put_partial_data(data)
	return data.slice(result[1]) if result[0] == OK else PackedByteArray()
