"""An installed Chrome, Chromium or Edge, whose every connection passes the gate."""
