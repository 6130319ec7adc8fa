dist_doc_DATA += doc/daemon.md doc/protocol.md
