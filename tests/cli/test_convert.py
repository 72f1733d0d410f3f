def test_a_trace_is_converted_and_described(cosim, tmp_path):
    (tmp_path / "a.ttrace").write_text("x\ty\n318.15\t350\n")
    done = cosim("convert", "a.ttrace", "a.csv", "--interval-ms", "2", cwd=tmp_path)
    assert done.stdout == "wrote a.csv: 1 row × 2 columns of temperature in °C\n"
    assert (tmp_path / "a.csv").read_text() == "time_s,x (C),y (C)\n0.002,45,76.85\n"


def test_a_fault_is_one_line_and_a_failing_exit(cosim, tmp_path):
    (tmp_path / "a.ptrace").write_text("x\ty\n1\n")
    done = cosim("convert", "a.ptrace", "a.csv", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr.startswith("error: a.ptrace:2: ")
    assert done.stderr.count("\n") == 1
