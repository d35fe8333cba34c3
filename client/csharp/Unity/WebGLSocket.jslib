// The browser's side of WebGLSocket.cs. Messages wait here until the game polls.
mergeInto(LibraryManager.library, {
  $ambitSockets: { last: 0, open: {} },

  AmbitSocketOpen__deps: ["$ambitSockets"],
  AmbitSocketOpen: function (url) {
    // The state is 0 while the socket connects or is open, 1 after a clean close, and 2 after any other end.
    var it = { state: 0, unsent: [], unread: [], unreadBytes: 0, socket: null };
    try {
      it.socket = new WebSocket(UTF8ToString(url));
      it.socket.binaryType = "arraybuffer";
      it.socket.onopen = function () {
        it.unsent.splice(0).forEach(function (message) {
          it.socket.send(message);
        });
      };
      it.socket.onmessage = function (event) {
        // A browser cannot hold a sender back, so a gateway that sends over 64 MiB between two polls is cut off.
        it.unreadBytes += event.data.byteLength + 64;
        if (it.unreadBytes <= 67108864) {
          it.unread.push(new Uint8Array(event.data));
        } else {
          it.state = 2;
          it.socket.close();
        }
      };
      it.socket.onclose = function (event) {
        it.state = it.state || (event.wasClean ? 1 : 2);
      };
    } catch (refusal) {
      console.error(refusal);
      it.state = 2;
    }
    ambitSockets.open[++ambitSockets.last] = it;
    return ambitSockets.last;
  },

  AmbitSocketState: function (handle) {
    return ambitSockets.open[handle] ? ambitSockets.open[handle].state : 2;
  },

  AmbitSocketUnsent: function (handle) {
    var it = ambitSockets.open[handle];
    return it && it.socket ? it.socket.bufferedAmount : 0;
  },

  AmbitSocketSend: function (handle, message, size) {
    var it = ambitSockets.open[handle];
    if (!it || it.state !== 0) return;
    var copy = HEAPU8.slice(message, message + size);
    if (it.socket.readyState === WebSocket.CONNECTING) it.unsent.push(copy);
    else it.socket.send(copy);
  },

  AmbitSocketReceive: function (handle, buffer, room) {
    var it = ambitSockets.open[handle];
    if (!it || it.unread.length === 0) return -1;
    var size = it.unread[0].length;
    if (size <= room) {
      HEAPU8.set(it.unread.shift(), buffer);
      it.unreadBytes -= size + 64;
    }
    return size;
  },

  AmbitSocketClose: function (handle) {
    var it = ambitSockets.open[handle];
    delete ambitSockets.open[handle];
    if (it && it.socket) it.socket.close(1000);
  },
});
