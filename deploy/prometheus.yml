# One target covers a whole server, since /metrics adds up all of its processes.
scrape_configs:
  - job_name: graphmill
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:8000"]
