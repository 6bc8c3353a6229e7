// Usage: client URL TIMEOUT BACKOFF HINTS, as tests/clock/clients.rs describes.
package main

import (
	"io"
	"net/http"
	"os"
	"time"
)

func seconds(text string) time.Duration {
	length, _ := time.ParseDuration(text + "s")
	return length
}

func main() {
	client := http.Client{Timeout: seconds(os.Args[2])}
	for attempt := 0; attempt < 5; attempt++ {
		pause := seconds(os.Args[3]) << attempt
		if response, err := client.Get(os.Args[1]); err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			if response.StatusCode == http.StatusOK {
				return
			}
			if hint := response.Header.Get("Retry-After"); hint != "" && os.Args[4] == "obey" {
				pause = seconds(hint)
			}
		}
		time.Sleep(pause)
	}
	os.Exit(1)
}
