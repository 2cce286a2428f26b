global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: foreword
    honor_labels: true # Foreword's own `job` label says which job a figure is of
    dns_sd_configs: # one target for each replica
      - names: [api]
        type: A
        port: 8420
