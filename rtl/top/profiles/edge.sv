// One function on AXI, for a small FPGA. card.sv says what each size means.
package profile_pkg;
  localparam int unsigned DataBytes = 8;
  localparam int unsigned HasAxi = 1;

  localparam int unsigned NumVfs = 0;
  localparam int unsigned PfVectors = 2;
  localparam int unsigned VfVectors = 0;

  localparam int unsigned NumQps = 16;
  localparam int unsigned NumCqs = 16;
  localparam int unsigned NumKeys = 16;
  localparam int unsigned QueuePages = 256;
  localparam int unsigned CqPages = 256;
  localparam int unsigned ReadRecords = 256;
  localparam int unsigned NumAddresses = 16;
  localparam int unsigned SteeringEntries = 32;

  localparam int unsigned NumSrqs = 0;
  localparam int unsigned SrqEntries = 0;
  localparam int unsigned GroupMembers = 0;
  localparam int unsigned HasAtomics = 0;
  localparam int unsigned HasFastKeys = 0;
  localparam int unsigned HasIpv6 = 0;
  localparam int unsigned HasVlan = 0;
  localparam int unsigned HasChecksums = 0;
  localparam int unsigned RawFrameBytes = 0;
  localparam int unsigned HasSharing = 0;
  localparam int unsigned HasCongestionControl = 0;
  localparam int unsigned DataVls = 0;

  localparam int unsigned SendSlots = 2;
  localparam int unsigned SlotBlocks = 16;
  localparam int unsigned SendRecords = 128;
  localparam int unsigned SendWindow = 64;
  localparam int unsigned PipelinePackets = 16;
  localparam int unsigned TlbLines = 16;

  localparam int unsigned TxFetchBytes = 8192;
  localparam int unsigned TxBufferBytes = 8192;
  localparam int unsigned RxBufferBytes = 16384;
  localparam int unsigned RxPackets = 16;
  localparam int unsigned FirmwareBytes = 65536;
endpackage
