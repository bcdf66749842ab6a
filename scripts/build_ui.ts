// Bundles the web UI.
