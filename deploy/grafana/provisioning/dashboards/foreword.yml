apiVersion: 1
providers:
  - name: Foreword
    folder: Foreword
    type: file
    options:
      path: /etc/grafana/dashboards
