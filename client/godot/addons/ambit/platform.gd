class_name AmbitPlatform
extends RefCounted
## Gives the C SDK the engine's clock, sockets and ciphers. Only the addon uses it.

var tls_options: TLSOptions

## A socket stays here after the SDK has closed it, until its last messages have left.
var _sockets: Array[AmbitSocket] = []
var _aes: AESContext = AESContext.new()
var _crypto: Crypto = Crypto.new()


func now_ms() -> float:
	return Time.get_ticks_usec() / 1000.0


func open(url: String) -> AmbitSocket:
	_sockets.append(AmbitSocket.new(url, tls_options))
	return _sockets.back()


## Returns whether any socket is left.
func poll() -> bool:
	for i: int in range(_sockets.size() - 1, -1, -1):
		if _sockets[i].has_finished():
			_sockets.remove_at(i)
	return not _sockets.is_empty()


func aes_ecb(key: PackedByteArray, blocks: PackedByteArray) -> PackedByteArray:
	_aes.start(AESContext.MODE_ECB_ENCRYPT, key)
	var encrypted: PackedByteArray = _aes.update(blocks)
	_aes.finish()
	return encrypted


func hmac_sha256(key: PackedByteArray, data: PackedByteArray) -> PackedByteArray:
	return _crypto.hmac_digest(HashingContext.HASH_SHA256, key, data)
