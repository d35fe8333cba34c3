.PHONY: test lint generate bench sim

test:
	go test ./...

lint:
	buf lint
	golangci-lint run ./...
	go vet ./...

generate:
	buf generate

bench:
	go test -run '^$$' -bench . -benchmem ./...

sim:
	go test -count=1 ./internal/sim/...
