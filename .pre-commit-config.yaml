repos:
  - repo: local
    hooks:
      - id: format
        name: clang-format and ruff
        entry: ./run format --check
        language: system
        types_or: [c++, python]
        pass_filenames: false
