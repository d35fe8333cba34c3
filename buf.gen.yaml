version: v2
plugins:
  - local: [go, tool, protoc-gen-go]
    out: .
    opt: module=github.com/ambit-net/ambit
  # Reflection-free codecs for the messages that cross a socket.
  - local: [go, tool, protoc-gen-go-vtproto]
    out: .
    opt: [module=github.com/ambit-net/ambit, features=marshal+unmarshal+size+clone]
    exclude_types: [ambit.v1]
