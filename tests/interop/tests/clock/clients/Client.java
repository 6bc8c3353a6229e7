import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;

/** Usage: Client URL TIMEOUT BACKOFF HINTS, as tests/clock/clients.rs describes. */
public class Client {
    static long millis(String seconds) {
        return Math.round(Double.parseDouble(seconds) * 1000);
    }

    public static void main(String[] args) throws InterruptedException {
        HttpClient client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(args[0]));
        if (millis(args[1]) > 0) request.timeout(Duration.ofMillis(millis(args[1])));
        for (int attempt = 0; attempt < 5; attempt++) {
            long pause = millis(args[2]) << attempt;
            try {
                HttpResponse<String> response = client.send(request.build(), HttpResponse.BodyHandlers.ofString());
                if (response.statusCode() == 200) return;
                if (args[3].equals("obey")) {
                    pause = response.headers().firstValue("retry-after").map(Client::millis).orElse(pause);
                }
            } catch (IOException timedOut) {
                // It is tried again.
            }
            Thread.sleep(pause);
        }
        System.exit(1);
    }
}
