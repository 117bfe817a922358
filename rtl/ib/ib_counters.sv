// The port's counters, which only ever go up and wrap: firmware clears and saturates them by
// remembering where they stood. value_o depends combinationally on select_i.
module ib_counters
  import regs_pkg::*, ib_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  input  link_events_t link_i,
  input  phy_events_t  phy_i,
  input  logic         forbidden_i,
  input  logic [4:0]   select_i,  // Twice a port_counter_e, and one more for its high half.
  output logic [31:0]  value_o
);
  localparam int unsigned Wide = 32'(PortCounterSymbolErrors);

  logic [63:0] counts[16];

  wire counts_any = link_i != '0 || phy_i != '0 || forbidden_i;
  wire unused_events = link_i.rcv_too_early;
  assign value_o = counts[select_i[4:1]][{select_i[0], 5'd0}+:32];

  function automatic words_t added(port_counter_e counter);
    case (counter)
      PortCounterXmitWords:     return link_i.xmit_words;
      PortCounterRcvWords:      return link_i.rcv_words;
      PortCounterXmitPackets:   return words_t'(link_i.xmit_packet);
      PortCounterRcvPackets:    return words_t'(link_i.rcv_packet);
      PortCounterSymbolErrors:  return words_t'(phy_i.symbol_error);
      PortCounterRecoveries:    return words_t'(phy_i.link_recovered);
      PortCounterDowned:        return words_t'(phy_i.link_downed);
      PortCounterRcvErrors:     return words_t'(link_i.rcv_error);
      PortCounterRcvMarked:     return words_t'(link_i.rcv_marked);
      PortCounterXmitDiscards:  return words_t'(link_i.xmit_discards);
      PortCounterXmitForbidden: return words_t'(forbidden_i);
      PortCounterOverruns:      return words_t'(link_i.buffer_overrun);
      PortCounterVl15Dropped:   return words_t'(link_i.vl15_dropped);
      default:                  return words_t'(link_i.xmit_wait);
    endcase
  endfunction

  for (genvar i = 0; i < 16; i++) begin : g_counter
    if (i < PortCounterCount) begin : g_present
      logic [(i < Wide ? 63 : 31):0] count_q;
      always_ff @(posedge clk_i) begin
        if (counts_any) count_q <= count_q + $bits(count_q)'(added(port_counter_e'(i)));
        if (rst_i) count_q <= '0;
      end
      assign counts[i] = 64'(count_q);
    end else begin : g_absent
      assign counts[i] = '0;
    end
  end
endmodule
