// What the InfiniBand link and physical layers exchange with each other and with their users.
// Codes are those of the PortInfo attribute. docs/infiniband-link.md gives the contracts.
package ib_pkg;
  import hca_pkg::*;

  typedef logic [3:0] vl_t;
  typedef logic [10:0] words_t;  // A PktLen: 4-byte words from LRH through ICRC.
  typedef logic [7:0] blocks_t;  // One packet, in blocks of 64 bytes.
  typedef logic [11:0] credit_t;  // A count of blocks, modulo 4,096.

  // Describes one beat of a packet; its data travels beside it. Only a last beat may be short.
  typedef struct packed {
    beat_bytes_t bytes;
    logic        last;
    logic        bad;  // With `last` only: discard the packet.
  } beat_t;

  // The same between the link and physical layers, where a packet ends with its VCRC or LPCRC.
  typedef struct packed {
    beat_t beat;
    logic  link;  // A link packet, not a data packet.
    logic  marked;  // With `bad` only: the sender ended it with EBP.
  } wire_beat_t;

  // The room that one packet takes.
  typedef struct packed {
    vl_t     vl;
    blocks_t blocks;
  } share_t;

  // A flow-control packet without its LPCRC, the first byte on top.
  typedef struct packed {
    logic [3:0] op;  // 1 from a port in Initialize, else 0.
    credit_t    sent;  // FCTBS.
    vl_t        vl;
    credit_t    limit;  // FCCL.
  } flow_t;

  typedef enum logic [2:0] {
    PortNoChange, PortDown, PortInitialize, PortArmed, PortActive
  } port_state_e;

  typedef struct packed {
    logic [7:0] weight;  // In blocks; 0 skips the entry.
    logic [3:0] reserved;
    vl_t        vl;
  } arbitration_entry_t;
  typedef arbitration_entry_t [7:0] arbitration_table_t;

  // Any field may change at any time.
  typedef struct packed {
    vl_t [15:0]         sl_to_vl;
    arbitration_table_t high;
    arbitration_table_t low;
    logic [7:0]         high_limit;  // In 4 KiB; 0 is one packet, and 255 is no limit.
    logic [2:0]         operational_vls;  // 1 to 5: 1, 2, 4, 8 or 15 data VLs.
    logic [2:0]         mtu;  // 1 to 5: 256 to 4,096 bytes.
    logic [15:0]        flow_period;  // Ticks between rounds of flow-control packets; 0 is never.
  } link_config_t;

  // What to add to each counter in this cycle. Link packets count only as errors.
  typedef struct packed {
    words_t     xmit_words;  // PortXmitData.
    logic       xmit_packet;
    logic [2:0] xmit_discards;
    logic       xmit_wait;  // A cycle in which no data leaves, and a packet lacks credit.
    words_t     rcv_words;  // PortRcvData, of intact packets.
    logic       rcv_packet;
    logic       rcv_error;
    logic       rcv_marked;  // PortRcvRemotePhysicalErrors.
    logic       rcv_too_early;  // An intact data packet before Armed.
    logic       buffer_overrun;  // The peer exceeded its credit. It is a rcv_error too.
    logic       vl15_dropped;
  } link_events_t;

  typedef enum logic [2:0] {
    PhysicalPolling = 3'd2, PhysicalDisabled, PhysicalTraining, PhysicalLinkUp, PhysicalRecovery
  } physical_state_e;

  typedef struct packed {
    logic disabled;
    logic allow_4x;  // The widths count from the next training.
    logic allow_1x;
  } phy_config_t;

  typedef struct packed {
    physical_state_e state;
    logic            wide;  // 4x, not 1x.
    logic [3:0]      inverted;  // Lanes whose polarity the receiver corrects.
  } phy_status_t;

  typedef struct packed {
    logic symbol_error;  // On any lane of a link that is up.
    logic link_recovered;
    logic link_downed;  // Recovery failed.
  } phy_events_t;

  function automatic logic is_management(vl_t vl);
    return vl == 4'd15;
  endfunction

  // Of a packet's first beat: it is a link packet if it has six bytes, as no data packet does.
  function automatic logic is_link_packet(beat_t first);
    return first ==? {beat_bytes_t'(6), 2'b1?};
  endfunction

  // The VCRC counts, so a whole number of blocks spills into one more.
  function automatic blocks_t blocks_of(words_t words);
    return blocks_t'(words >> 4) + 1'b1;
  endfunction

  // Between a big-endian word and four lanes of a beat.
  function automatic logic [31:0] swap_bytes(logic [31:0] word);
    return {word[7:0], word[15:8], word[23:16], word[31:24]};
  endfunction
endpackage
