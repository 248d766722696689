owners:
  - platform@example.com
