// The host port: all that the core knows of its attachment. Everything names its function.
package host_pkg;
  import profile_pkg::*;
  import hca_pkg::*;

  // Each reader has a channel with a buffer of its own, so none waits for another's consumer.
  typedef enum logic [2:0] {
    ChannelRecvWqe,
    ChannelRxTable,
    ChannelTxTable,
    ChannelSendWqe,
    ChannelFirmware,
    ChannelAtomic,
    ChannelPayload
  } channel_e;

  // Where a beat of read data belongs. Beat n of a request has its `row` plus n, wrapping.
  // A channel's rows start at 0 and follow on from one request to the next, so an attachment that
  // keeps the channel in order may count them instead. The channel ignores bits above its own.
  typedef struct packed {
    channel_e    channel;
    logic [11:0] row;
  } read_id_t;

  typedef logic [12-LaneBits:0] beats_t;  // 1 to a page's worth.

  // Whole, aligned beats within one 4 KiB page. Room for the data is already reserved.
  typedef struct packed {
    fn_t         fn;
    logic [63:0] address;
    beats_t      beats;
    read_id_t    id;
  } dma_read_t;

  // Exactly one answers each beat asked for, in any order and with no ready, whatever the host
  // does: a beat that was refused, forbidden or never delivered comes with `error`.
  typedef struct packed {
    read_id_t id;
    logic     error;
  } dma_data_t;

  typedef enum logic [1:0] {
    WriterPayload,
    WriterCqe,
    WriterFirmware
  } writer_e;

  // A write's first byte sits in lane address % WriteAlign, which spares the attachment a shifter.
  localparam int unsigned WriteAlign = HasAxi != 0 ? DataBytes : 4;

  // 1 to 4,096 bytes within one page. Only `last` changes between the beats of a write. For each
  // write, in order, the port reports its writer once nothing issued later can overtake it.
  typedef struct packed {
    fn_t         fn;
    logic [63:0] address;
    page_bytes_t bytes;
    writer_e     writer;
    logic        last;
  } dma_write_t;

  typedef struct packed {
    fn_t        fn;
    logic [5:0] number;
  } interrupt_t;

  // One beat of a write to a doorbell page, its first byte in lane 0. `bytes` is 0 unless the beat
  // holds whole, fully enabled dwords.
  typedef struct packed {
    fn_t         fn;
    logic [7:0]  page;
    logic [11:0] offset;
    beat_bytes_t bytes;
  } doorbell_write_t;

  // One dword of a function's register page, or of config space that firmware serves. The request
  // holds until ready, and read data is valid in that same cycle.
  typedef struct packed {
    fn_t         fn;
    logic [11:0] offset;
    logic        write;
    logic [3:0]  byte_enable;
    logic [31:0] data;
  } register_access_t;

  // What the running SKU makes of config space.
  typedef struct packed {
    logic [15:0] vendor;
    logic [15:0] pf_device;
    logic [15:0] vf_device;
    fn_t         vfs;
    logic        vf_msix;
    logic [11:0] vf_after_ari;  // The next capability. VFs have AER only if it is that.
  } product_t;

  localparam product_t FullProduct = '{
    vendor: 16'(regs_pkg::VendorId), pf_device: 16'(regs_pkg::PfDeviceId),
    vf_device: 16'(regs_pkg::VfDeviceId), vfs: fn_t'(profile_pkg::NumVfs), vf_msix: 1'b1,
    vf_after_ari: 12'(regs_pkg::VfAerOffset)
  };
endpackage
