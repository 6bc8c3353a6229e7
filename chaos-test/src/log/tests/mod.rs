//! What a log says of calls, chains and requests.
