apiVersion: 1
providers:
  - name: Ambit
    type: file
    options:
      path: /etc/ambit
