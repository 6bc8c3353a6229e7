//! What the tests against outside clients and servers share.
