global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [/tmp/rules.yaml]

# Looked up by name, so that `--scale worker=3` is scraped too.
scrape_configs:
  - job_name: modstream-worker
    dns_sd_configs: [{ names: [worker], type: A, port: 9464 }]
  - job_name: modstream-http
    dns_sd_configs: [{ names: [http], type: A, port: 9464 }]
  - job_name: modstream-review
    dns_sd_configs: [{ names: [review], type: A, port: 9464 }]
  - job_name: modstream-triton
    dns_sd_configs: [{ names: [triton], type: A, port: 8002 }]
