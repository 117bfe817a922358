# A board's input for its detector.
$(call unit_test,stream,stream_dut,tb/unit/stream_test.cpp,small,rtl/board/board_pkg.sv \
  rtl/board/hosted/stream_ring.sv tb/unit/stream_dut.sv)
