name: ptxemu
description: Run CUDA tests on a runner with no GPU, with every access checked to the byte.
inputs:
  run:
    description: Shell commands to run under `ptxemu exec`. Without any, ptxemu is only put on the PATH.
    default: ""
  check:
    description: The checks to make, from memory, sync, init, race and leak, or all.
    default: all
  flags:
    description: More flags for `ptxemu exec`, such as `--suppressions ci/known.toml`.
    default: ""
  reports:
    description: The folder that takes ptxemu.json, ptxemu.sarif, ptxemu.xml and ptxemu.html.
    default: ptxemu-reports
runs:
  using: composite
  steps:
    - uses: actions/setup-go@v5
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false
    - name: Install ptxemu
      shell: bash
      run: |
        CGO_ENABLED=0 go build -C "$GITHUB_ACTION_PATH" -o "$RUNNER_TEMP/ptxemu-bin/" ./cmd/ptxemu
        echo "$RUNNER_TEMP/ptxemu-bin" >> "$GITHUB_PATH"
    - name: Run under ptxemu
      if: inputs.run != ''
      shell: bash
      env:
        INPUT_RUN: ${{ inputs.run }}
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_FLAGS: ${{ inputs.flags }}
        INPUT_REPORTS: ${{ inputs.reports }}
      run: bash "$GITHUB_ACTION_PATH/.github/action.sh"
